package testkit

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Reference is docs/reference.md, as a program's tests see it.
type Reference struct {
	t    *testing.T
	text string
}

// ReadReference works from a directory under cmd.
func ReadReference(t *testing.T) Reference {
	text, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	return Reference{t, string(text)}
}

// between returns the text from one mark up to the next of another.
func (r Reference) between(start, end string) string {
	_, rest, found := strings.Cut(r.text, start)
	if !found {
		r.t.Fatalf("the reference has no %q", start)
	}
	text, _, _ := strings.Cut(rest, end)
	return text
}

func (r Reference) has(text, what string, names ...string) {
	r.t.Helper()
	if len(names) == 0 {
		r.t.Errorf("found no %s to look for", what)
	}
	for _, name := range names {
		if !regexp.MustCompile("`" + regexp.QuoteMeta(name) + "[`[ ]").MatchString(text) {
			r.t.Errorf("the reference lacks %s, among the %s", name, what)
		}
	}
}

// HasKeys checks that the first table after a mark lists exactly these keys.
func (r Reference) HasKeys(mark string, keys []string) {
	r.t.Helper()
	_, table, _ := strings.Cut(r.between(mark, "|\n\n"), "|---")
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
	}
	slices.Sort(listed)
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); !slices.Equal(listed, keys) {
		r.t.Errorf("after %q the reference lists %q, and the keys are %q", mark, listed, keys)
	}
}

// HasCommands checks that each command has a row with its flags, and that it has --json.
func (r Reference) HasCommands(root *cobra.Command) {
	r.t.Helper()
	rows := strings.Split(r.between("| Both programs |", "\n\n")+r.between("| `"+root.Name()+"` |", "\n\n"), "\n")
	for _, command := range root.Commands() {
		if command.Hidden {
			continue
		}
		row := slices.IndexFunc(rows, regexp.MustCompile("^\\| (`[^`]*`, )*`"+command.Name()+"[` ]").MatchString)
		if row < 0 || command.Flags().Lookup("json") == nil {
			r.t.Errorf("%s has no row in the reference, or no --json", command.Name())
			continue
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Name != "json" {
				r.has(rows[row], "flags of "+command.Name(), "--"+flag.Name)
			}
		})
	}
}

// HasFields checks the JSON fields of some results, at any depth.
func (r Reference) HasFields(results ...any) {
	r.t.Helper()
	var names []string
	for _, result := range results {
		names = append(names, fieldsOf(reflect.TypeOf(result))...)
	}
	r.has(r.between("\n## JSON", "\n## "), "JSON fields", names...)
}

func fieldsOf(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		return fieldsOf(t.Elem())
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		if name != "-" && name != "" {
			names = append(names, name)
		}
		if name != "-" && t.Field(i).IsExported() {
			names = append(names, fieldsOf(t.Field(i).Type)...)
		}
	}
	return names
}

// HasMetrics checks those that a source file declares, since a page leaves out the ones that have no value yet.
func (r Reference) HasMetrics(path string) {
	r.t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		r.t.Fatal(err)
	}
	var names []string
	for _, match := range regexp.MustCompile(`(?:Gauge|Counter)\("(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		names = append(names, match[1])
	}
	r.has(r.between("\n## Metrics", "\n## "), "metrics", names...)
}
