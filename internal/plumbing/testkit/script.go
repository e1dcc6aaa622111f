package testkit

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Main lets the test binary stand in for a program.
func Main(m *testing.M, program string, main func()) {
	testscript.Main(m, map[string]func(){program: main})
}

// Scripts runs the scripts in testdata. In them `refused PATTERN ARG...` runs the program, which must exit 2,
// print nothing on stdout, and print a match on stderr. $EXAMPLES holds the packages' example configs.
func Scripts(t *testing.T, program string) {
	examples, err := filepath.Abs("../../packaging/examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"refused": func(script *testscript.TestScript, _ bool, args []string) {
				var exit *exec.ExitError
				err := script.Exec(program, args[1:]...)
				if !errors.As(err, &exit) || exit.ExitCode() != 2 || script.ReadFile("stdout") != "" ||
					!regexp.MustCompile(args[0]).MatchString(script.ReadFile("stderr")) {
					script.Fatalf("want exit 2 and %q, got %v", args[0], err)
				}
			},
		},
	})
}
