// Package klog reads kernel logs, and knows what the lines of ib_srp and ib_srpt really mean.
package klog

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const (
	// The kernel's own lines end at 1 KiB.
	longestLine = 4096
	// A mail wraps the longest line into fewer parts than this.
	mostParts = 12
)

// lazy spares the commands that read no log from compiling a pattern.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	colour = lazy(`\x1b\[[0-9;]*[mK]`)
	// opening matches dmesg's, the journal's and syslog's prefixes, and the drivers' own where a log has none.
	opening = lazy(`^(?:\[ ?[+<]? ?\d|\[\pL{3,4} ?\d\d? |<\d|\{"|\d+,\d+,\d+,|kern ?:|scsi ?(?:host)?\d|sd \d|host\d+:|ib_srpt|.{0,32}(?:\b|T)\d\d:\d\d:\d\d)`)
	// otherProgram's lines may quote anything, such as a user name that a stranger chose.
	otherProgram = lazy(`\S\[\d+\]: `)
	scsiHost     = lazy(`\b(?:host|scsi ?|sd )(\d{1,9})(?::\d+:\d+:\d+)? ?:`)
	uptime       = lazy(`\[ ?(\d{1,12}\.\d+)[\] ]`)
	timeOfDay    = lazy(`(?:^|[^:\d])(\d\d):(\d\d):(\d\d)`)
)

// line is one message that a rule has matched.
type line struct {
	text string
	// prefix is the text before the rule's words, and values are what its pattern took from after them.
	prefix string
	values []string
	number int
}

// machine is the host name that syslog or the journal gives, if any.
func (l line) machine() string {
	before, _, tagged := strings.Cut(l.prefix, " kernel:")
	if !tagged {
		return ""
	}
	return before[strings.LastIndexByte(before, ' ')+1:]
}

// host is the SCSI host that the line is about, such as host2, or "".
func (l line) host() string {
	if match := scsiHost().FindStringSubmatch(l.prefix); match != nil {
		return "host" + match[1]
	}
	return ""
}

// seconds is the line's time on whichever clock the log uses, or 0. Only differences mean anything.
func (l line) seconds() float64 {
	if match := uptime().FindStringSubmatch(l.prefix); match != nil {
		seconds, _ := strconv.ParseFloat(match[1], 64)
		return seconds
	}
	if match := timeOfDay().FindStringSubmatch(l.prefix); match != nil {
		return float64(decimal(match[1])*3600 + decimal(match[2])*60 + decimal(match[3]))
	}
	return 0
}

// tidy drops a mail's quoting, colours, and the spacing that carries no meaning.
func tidy(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colour().ReplaceAllString(text, "")
	}
	return strings.Join(strings.Fields(strings.TrimLeft(text, ">| \t\u00a0")), " ")
}

// continues reports whether a line may be the wrapped rest of the one before.
func continues(previous, text string) bool {
	if strings.Contains(text, "kernel:") {
		return false
	}
	// No message ends in a driver's name.
	if last := previous[strings.LastIndexByte(previous, ' ')+1:]; last == "ib_srpt" || last == "scsi" {
		return true
	}
	if opening().MatchString(text) {
		return false
	}
	return strings.HasSuffix(previous, ":") || strings.HasSuffix(previous, "]") || !startsRule(text)
}

// eachMessage joins wrapped lines, and visits those that a rule matches. It returns the number of lines.
func eachMessage(r io.Reader, visit func(*rule, line)) (int, error) {
	var parts []string
	count := 0
	flush := func() {
		if matched, l := match(parts); matched != nil {
			l.number = count
			visit(matched, l)
		}
		parts = parts[:0]
	}
	for reader := bufio.NewReaderSize(r, longestLine); ; {
		raw, more, err := reader.ReadLine()
		text := tidy(string(raw))
		for more && err == nil {
			_, more, err = reader.ReadLine()
		}
		if len(parts) > 0 && (text == "" || len(parts) == mostParts || !continues(parts[len(parts)-1], text)) {
			flush()
		}
		if errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil {
			return count, err
		}
		if count++; text != "" {
			parts = append(parts, text)
		}
	}
}

func match(parts []string) (*rule, line) {
	text := strings.Join(parts, " ")
	for i := range rules {
		prefix, rest, found := strings.Cut(text, rules[i].words)
		if !found {
			continue
		}
		values := rules[i].rest().FindStringSubmatch(rest)
		if tag, _, _ := strings.Cut(prefix, "kernel:"); values == nil || otherProgram().MatchString(tag) {
			continue
		}
		// What follows the last part that the rule used may be anything.
		end, used := -1, len(text)-len(rest)+len(values[0])
		for _, part := range parts {
			if end += len(part) + 1; end >= used {
				break
			}
		}
		return &rules[i], line{text: text[:end], prefix: prefix, values: values[1:]}
	}
	return nil, line{}
}

func startsRule(text string) bool {
	for i := range rules {
		if strings.Contains(text, rules[i].words) {
			return true
		}
	}
	return false
}
