// Package klog reads kernel logs, and knows what the lines of ib_srp and ib_srpt really mean.
package klog

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"

	"ramswap/internal/plumbing/wrapped"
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
	// opening matches dmesg's, the journal's and syslog's prefixes, also after a host's label or markup, and the drivers' own where a log has none.
	opening = lazy(`^(?:\[ ?[+<]? ?\d|\[\pL{3,4} ?\d\d? |<\d|\{"|\d+,\d+,\d+,|kern ?:|scsi ?(?:host)?\d|sd \d|host\d+:|ib_srpt|.{0,40}(?:(?:\b|T)\d\d:\d\d:\d\d|\[ ?\d+\.\d{6}\]))`)
	// otherProgram's lines may quote anything, such as a user name that a stranger chose.
	otherProgram = lazy(`\S\[\d+\]: `)
	scsiHost     = lazy(`\b(?:host|scsi ?|sd )(\d{1,9})(?::\d+:\d+:\d+)? ?:`)
)

// line is one message that a rule has matched.
type line struct {
	text string
	// prefix is the text before the rule's words, and values are what its pattern took from after them.
	prefix string
	values []string
	// place is the line's number in the text, and number its rank once the messages are in order.
	place, number int
	// order and exact are its time, as calendar.read gives them.
	order, exact moment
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

// eachMessage joins wrapped lines, and hands those that a rule matches to the sequencer. It returns the number of lines.
func eachMessage(r io.Reader, out *sequencer) (int, error) {
	var parts []string
	var dates calendar
	count := 0
	flush := func() error {
		m, found := match(parts)
		m.place = count
		m.order, m.exact = dates.read(parts[0])
		out.observe(m.order)
		if parts = parts[:0]; !found {
			return nil
		}
		return out.add(m)
	}
	defer out.flush()
	for reader := bufio.NewReaderSize(r, longestLine); ; {
		bytes, more, err := reader.ReadLine()
		raw := string(bytes)
		if err := checkUnwrapped(raw, count); err != nil {
			return count, err
		}
		for more && err == nil {
			_, more, err = reader.ReadLine()
		}
		text := tidy(raw)
		if len(parts) > 0 && (text == "" || len(parts) == mostParts || !continues(parts[len(parts)-1], text)) {
			if err := flush(); err != nil {
				return count, err
			}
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

// checkUnwrapped goes by the kernel's lines alone, since other programs log escaped text of their own.
func checkUnwrapped(raw string, linesBefore int) error {
	if err := wrapped.CheckStart(raw); err != nil && linesBefore == 0 {
		return err
	}
	if err := wrapped.CheckLine(raw); err != nil && (mayBeOurs(raw) || strings.Contains(raw, "SRP") || len(raw) == longestLine) && !ofOtherProgram(raw) {
		return err
	}
	return nil
}

func ofOtherProgram(text string) bool {
	tag, _, _ := strings.Cut(text, "kernel:")
	tag, _, _ = strings.Cut(tag, "ib_srpt ") // it may go on with a function and its line, as in f[12]:
	return otherProgram().MatchString(tag)
}

func match(parts []string) (message, bool) {
	text := strings.Join(parts, " ")
	for i := range rules {
		prefix, rest, found := strings.Cut(text, rules[i].words)
		if !found {
			continue
		}
		values := rules[i].rest().FindStringSubmatch(rest)
		if values == nil || ofOtherProgram(prefix) {
			continue
		}
		// What follows the last part that the rule used may be anything.
		end, used := -1, len(text)-len(rest)+len(values[0])
		for _, part := range parts {
			if end += len(part) + 1; end >= used {
				break
			}
		}
		return message{line{text: text[:end], prefix: prefix, values: values[1:]}, &rules[i]}, true
	}
	if isUnread(text) && !ofOtherProgram(text) {
		return message{line{text: text, prefix: text}, &unreadRule}, true
	}
	return message{}, false
}

func startsRule(text string) bool {
	for i := range rules {
		// Words that begin so come late in their message, whose start may be on the line before.
		if strings.Contains(text, rules[i].words) && !strings.HasPrefix(rules[i].words, "for ") {
			return true
		}
	}
	return isUnread(text)
}
