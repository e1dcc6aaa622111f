// Package discovery finds targets through ibsrpdm, and reads the login lines that it prints and add_target takes.
package discovery

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	loginOption = regexp.MustCompile(`(?i)\b(id_ext|ioc_guid|dgid)\s*=`)
	tomlSection = regexp.MustCompile(`(?im)^\s*\[+\s*"?targets?"?\s*\]`)
	toolOutput  = regexp.MustCompile(`(?i)SM LID is 0|Unsupported link layer|Querying SRP targets failed|configuration report|IO Unit Info`)
	spacedMark  = regexp.MustCompile(`\s*([=,])\s*`)
	localPort   = regexp.MustCompile(`\bsrp-([\w.-]{1,64}-\d{1,3})/add_target`)
	pathSetting = regexp.MustCompile(`^(execstart\w*|of)=[^,]*/`)
	denyRule    = regexp.MustCompile(`^[dD]\s`)
	quotes      = strings.NewReplacer(`"`, "", "'", "", "`", "", `\n`, " ")
)

// HasLogin reports whether the text has any part of a login line.
func HasLogin(text string) bool { return loginOption.MatchString(text) }

// Recognizes tells login lines, and what the tools print in their place, from a config file.
func Recognizes(text string) bool {
	return !tomlSection.MatchString(text) && (HasLogin(text) || toolOutput.MatchString(text))
}

// login is the options of one login, as they were written.
type login struct {
	line    int
	keys    []string
	options map[string]string
	// from is the local port whose add_target the line is written to, like mlx4_0-1, if it says so.
	from string
}

// logins finds them among prompts, shell commands and reports.
func logins(text string) []login {
	var found, prompted []login
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, unquote(lines[i])
		var whole strings.Builder
		for ; i+1 < len(lines) && continues(line, unquote(lines[i+1])); i++ {
			start, escaped := strings.CutSuffix(line, `\`)
			if whole.WriteString(start); !escaped {
				whole.WriteByte(' ')
			}
			line = unquote(lines[i+1])
		}
		switch line = whole.String() + line; {
		case !HasLogin(line), denyRule.MatchString(line):
		case !strings.HasPrefix(line, "#"):
			found = append(found, split(line, number)...)
		case strings.Contains(line, "add_target"):
			prompted = append(prompted, split(line, number)...)
		}
	}
	// A leading # is root's prompt, unless other lines show it to be a comment.
	if found == nil {
		return prompted
	}
	return found
}

func unquote(line string) string { return strings.TrimSpace(strings.TrimLeft(line, "> \t")) }

// continues holds for a wrapped line, and where a newline parts two options, as add_target allows.
func continues(line, next string) bool {
	next = strings.ToLower(next)
	key, _, _ := strings.Cut(next, "=")
	return strings.HasSuffix(line, `\`) || strings.HasSuffix(line, ",") || strings.HasPrefix(next, ",") ||
		slices.Contains(allKeys, key) && !strings.Contains(next, "id_ext")
}

// split starts another login where an option comes again.
func split(line string, number int) []login {
	start := loginOption.FindStringIndex(line)[1]
	if comment := strings.IndexByte(line[start:], '#'); comment >= 0 {
		line = line[:start+comment]
	}
	var from string
	if match := localPort.FindStringSubmatch(line); match != nil {
		from = match[1]
	}
	var found []login
	for _, field := range fields(line) {
		key, value, _ := strings.Cut(field, "=")
		if inner, rest, isVariable := strings.Cut(value, "="); isVariable && slices.Contains(allKeys, inner) && !slices.Contains(allKeys, key) {
			key, value = inner, rest
		}
		if len(found) == 0 || found[len(found)-1].has(key) {
			found = append(found, login{line: number, from: from, options: map[string]string{}})
		}
		last := &found[len(found)-1]
		last.keys, last.options[key] = append(last.keys, key), value
	}
	return found
}

// fields drops the shell's words. All that a comma joins to an option is kept, so that a mistyped one is not overlooked.
func fields(line string) []string {
	var found []string
	line = spacedMark.ReplaceAllString(quotes.Replace(strings.ToLower(line)), "$1")
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";>|&", r) }) {
		if strings.Contains(word, "=") && !pathSetting.MatchString(word) {
			found = slices.AppendSeq(found, strings.FieldsFuncSeq(word, func(r rune) bool { return r == ',' }))
		}
	}
	return found
}

func (l login) has(key string) bool {
	_, has := l.options[key]
	return has
}
