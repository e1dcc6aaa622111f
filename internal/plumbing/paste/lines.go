package paste

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"

	"ramswap/internal/plumbing/wrapped"
)

var (
	// Files that were joined may each bring a byte-order mark.
	invisible = regexp.MustCompile(`\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)|\x{feff}`)
	// A line that ends so was wrapped before its address.
	dangling = regexp.MustCompile(`(?i)(^port guid:|^default gid:|^gid\[ ?\d+\]:|link/infiniband|\bbrd|^vf \d+|^o-|wwns list:|ib\.\w+,)$`)

	// A forum's markup: the tags that end a line, those that do not, and Markdown's own marks.
	blockTag  = regexp.MustCompile("(?i)```[a-z]+\\r?\\n|```|\\[/?(?:code|quote)(?:=[^]\\n]*)?\\]|</?(?:br|p|pre|div|blockquote)(?: [^<>\\n]*)?/?>")
	inlineTag = regexp.MustCompile("(?i)`|\\[/?(?:b|i|u|icode|color|font|size)(?:=[^]\\n]*)?\\]|</?(?:code|tt|b|i|em|strong|span)(?: [^<>\\n]*)?>")
	// Bold text starts and ends with a word, unlike the stars that mask part of an address.
	bold    = regexp.MustCompile(`(^| )\*\*([^*]+)\*\*(:? |:?$)`)
	escaped = regexp.MustCompile(`\\([_*<>\[\]])`)

	// hostLabel finds what pdsh, clush or grep has put before a line that can only be a port's.
	hostLabel = regexp.MustCompile(`(?i)^([^\s:]+): ?(?:port guid:|default gid:|gid\[ ?0\]:|link/infiniband|` + addressPattern + ` \S+ port \d+)`)
)

func checkUnwrapped(text string) error {
	if err := wrapped.CheckStart(text); err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		if err := wrapped.CheckLine(strings.TrimRight(line, "\r\n")); err != nil {
			return err
		}
	}
	return nil
}

// unwrap returns the lines without mail quoting, markup, tree drawing, colour and spare spaces.
func unwrap(text string) []string {
	text = blockTag.ReplaceAllString(invisible.ReplaceAllString(text, ""), "\n")
	text = html.UnescapeString(inlineTag.ReplaceAllString(text, ""))
	var lines, words []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = plainLine(line); line == "" {
			continue
		}
		if words = append(words, line); !dangling.MatchString(line) {
			lines, words = append(lines, strings.Join(words, " ")), nil
		}
	}
	return append(lines, strings.Join(words, " "))
}

func plainLine(line string) string {
	// Ansible prints an output as a JSON list of its lines. Any other line is left as it is.
	_ = json.Unmarshal([]byte(strings.TrimRight(line, ", ")), &line)
	line = strings.TrimLeft(strings.Join(strings.Fields(line), " "), ">| ")
	for range 2 { // two bold words may share the space between them
		line = bold.ReplaceAllString(line, "$1$2$3")
	}
	return escaped.ReplaceAllString(line, "$1")
}

// output is the lines of one host, whose name is "" where the text gives none.
type output struct {
	host  string
	lines []string
}

// byHost sorts labelled lines by their host, since pdsh mixes them, and takes the labels off.
func byHost(lines []string) []output {
	outputs, index := []output{{}}, map[string]int{}
	for i, line := range lines {
		match := hostLabel.FindStringSubmatch(line)
		switch {
		case match == nil || index[match[1]] > 0:
		case strings.Trim(match[1], "0123456789") == "": // a line's number, from grep -n
			lines[i] = strings.TrimSpace(line[len(match[1])+1:])
		default:
			index[match[1]], outputs = len(outputs), append(outputs, output{host: match[1]})
		}
	}
	for _, line := range lines {
		label, rest, _ := strings.Cut(line, ":")
		if index[label] > 0 {
			line = strings.TrimSpace(rest)
		}
		outputs[index[label]].lines = append(outputs[index[label]].lines, line)
	}
	return outputs
}
