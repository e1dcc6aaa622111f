package testkit

import (
	"regexp"

	"pgregory.net/rapid"
)

// Respelling is a pattern and its replacement, which together change nothing of a text's meaning.
type Respelling [2]string

var anyTOML = []Respelling{
	{`"(.*?)"`, `" $1  "`},
	{`"`, `'`},
	{`(?m)^(\w+) = `, "\t$1=\t"},
	{`(?m)^\[\[(\w+)]]`, "\n  [[ $1 ]]"},
	{`\n`, " # für später\n"},
	{`\n`, "  \r\n"},
	{`\s+$`, ""},
	{`^`, "\ufeff"},
}

// Retype writes a config as someone else might, with some of the given respellings and of those that suit any TOML.
func Retype(t *rapid.T, text string, respellings ...Respelling) string {
	for _, r := range append(respellings, anyTOML...) {
		if rapid.Bool().Draw(t, r[0]) {
			text = regexp.MustCompile(r[0]).ReplaceAllString(text, r[1])
		}
	}
	return text
}
