package conf

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"ramswap/internal/plumbing/fault"
)

// slips are the faults that the decoder would name only by one byte, or that cannot be seen. The first match wins.
var slips = []struct {
	line        *regexp.Regexp
	reason, fix string
}{
	{regexp.MustCompile(`\r.`), "this line ends in a carriage return alone", "save the file with LF or CRLF line ends"},
	{regexp.MustCompile(`[\x00\x{fffd}]`), "this line is not UTF-8 text", "save the file as UTF-8"},
	{regexp.MustCompile(`^[^#]*\x{a0}`), "this line has a no-break space, as text copied from a web page may", "type its spaces again"},
	{regexp.MustCompile(`^[^#]*[^\P{Z} ]|^[^#]*\p{Cf}`), "this line has an invisible character", "type the line again"},
	{regexp.MustCompile(`^[^#]*[“”„‘’]`), "not valid TOML: this line has curly quotes", `type straight ones, as in key = "value"`},
	{regexp.MustCompile("^\\s*```"), "this line is a Markdown fence", "remove it"},
	{regexp.MustCompile(`^\s*\w+\s*=\s*\w[^"'=#]*(?:#.*)?$`), "not valid TOML: this value needs quotes", `write it as key = "value"`},
}

// syntaxError decodes the file again, since only the decoder gives its errors a line.
func syntaxError(file File, err error) error {
	where := file.Path
	var placed *toml.DecodeError
	if errors.As(toml.Unmarshal(file.Text, &struct{}{}), &placed) {
		line, _ := placed.Position()
		where, err = fmt.Sprintf("%s:%d", file.Path, line), placed
		lines := bytes.SplitN(file.Text, []byte{'\n'}, line+1)
		for _, slip := range slips {
			if line <= len(lines) && slip.line.Match(lines[line-1]) {
				return fault.Input("%s", slip.reason).WithFix("%s", slip.fix).At(where)
			}
		}
	}
	return fault.Input("not valid TOML: %.200s", strings.TrimPrefix(err.Error(), "toml: ")).
		WithFix(`write each line as key = "value", with straight quotes, and save it as UTF-8`).At(where)
}
