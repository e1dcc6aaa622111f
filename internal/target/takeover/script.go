package takeover

import (
	"embed"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

//go:embed scripts
var scripts embed.FS

// script is the lines of one step. They run in a shell of their own, which stops at the first failure.
type script []string

func (s *script) run(words ...string) { *s = append(*s, shellescape.QuoteCommand(words)) }

func (s *script) set(name string, value any) {
	*s = append(*s, name+"="+shellescape.Quote(fmt.Sprint(value)))
}

func (s *script) setList(name string, values []string) {
	*s = append(*s, name+"=("+shellescape.QuoteCommand(values)+")")
}

// include adds a file of scripts/, without the comments that are meant for us.
func (s *script) include(name string) {
	text, _ := scripts.ReadFile("scripts/" + name + ".sh") // embedded
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			*s = append(*s, strings.TrimSuffix(line, "\n"))
		}
	}
}

// frame has braces so that a paste that was cut short runs nothing, and no command can eat the lines after it.
const frame = `bash -eu -O nullglob <<'END'
{
die() { echo "stopped: $*" >&2; exit 1; }
among() { printf '%%s\n' "${@:2}" | grep -qxF -- "$1"; }
%s
} </dev/null
END`

func (s script) String() string { return fmt.Sprintf(frame, strings.Join(s, "\n")) }
