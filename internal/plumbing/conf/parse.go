package conf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"ramswap/internal/plumbing/fault"
)

// Document is a parsed file: its top-level keys, then its [[sections]].
type Document struct {
	Top      *Table
	Sections []*Table
}

// Table is one group of keys. Reading it with the functions of table.go collects its first error.
type Table struct {
	Name    string // "" at the top level
	Path    string
	Where   string
	entries []*entry
	known   []string
	err     error
}

type entry struct {
	key        string
	where      string
	start, end int // of "key = value" in the file
	isList     bool
	values     []value
}

type value struct {
	kind unstable.Kind
	text string
}

// Parse checks a file's syntax. The only sections allowed are [[kind]], and the first kind is the usual one.
// It uses go-toml's parser, since its decoder keeps no value's line, and refuses a bare GUID such as 0xf00d000000000001.
func Parse(file File, kinds ...string) (Document, error) {
	doc := Document{Top: &Table{Path: file.Path, Where: file.Path}}
	table := doc.Top
	lines := lineCounter{file: file}
	var parser unstable.Parser
	parser.Reset(file.Text)
	for parser.NextExpression() {
		node := parser.Expression()
		key, offset := keyOf(node)
		where := lines.at(offset)
		switch isKind := slices.Contains(kinds, key); {
		case node.Kind == unstable.KeyValue && isKind && (table.Name == "" || table.Name == key):
			return doc, fault.Input("%s cannot be a key", key).WithFix("start each one with a [[%s]] line", key).At(where)
		case node.Kind == unstable.KeyValue:
			if first := table.find(key); first != nil {
				return doc, fault.Input("%.80q is already set at %s", key, first.where).
					WithFix("remove one, or start the next %[1]s with a [[%[1]s]] line", cmp.Or(table.Name, kinds[0])).At(where)
			}
			if len(table.entries) == mostKeys {
				return doc, fault.Input("more than %d keys in one place", mostKeys).WithFix("check that it is the right file").At(where)
			}
			table.entries = append(table.entries, newEntry(key, where, node))
		case !isKind:
			return doc, fault.Input("unknown section %.80q", key).WithFix("this file takes only [[%s]]", strings.Join(kinds, "]] and [[")).At(where)
		case node.Kind == unstable.Table:
			return doc, fault.Input("[%s] needs double brackets", key).WithFix("write [[%s]]", key).At(where)
		default:
			table = &Table{Name: key, Path: file.Path, Where: where}
			doc.Sections = append(doc.Sections, table)
		}
	}
	if parser.Error() != nil {
		return doc, syntaxError(file, parser.Error())
	}
	return doc, nil
}

const mostKeys = 100

func keyOf(node *unstable.Node) (key string, offset int) {
	var parts []string
	for part := node.Key(); part.Next(); {
		parts = append(parts, string(part.Node().Data))
		offset = int(part.Node().Raw.Offset)
	}
	return strings.ToLower(strings.Join(parts, ".")), offset
}

func newEntry(key, where string, node *unstable.Node) *entry {
	e := &entry{key: key, where: where, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
	if e.isList = node.Value().Kind == unstable.Array; !e.isList {
		e.values = []value{{node.Value().Kind, string(node.Value().Data)}}
		return e
	}
	for item := node.Value().Children(); item.Next(); {
		e.values = append(e.values, value{item.Node().Kind, string(item.Node().Data)})
	}
	return e
}

// lineCounter turns rising offsets into lines in one pass over the file.
type lineCounter struct {
	file             File
	offset, newlines int
}

func (c *lineCounter) at(offset int) string {
	c.newlines += bytes.Count(c.file.Text[c.offset:offset], []byte{'\n'})
	c.offset = offset
	return fmt.Sprintf("%s:%d", c.file.Path, c.newlines+1)
}

// Parse parses every file. It merges their top-level keys, each of which may be set only once.
func (t Tree) Parse(kinds ...string) (Document, error) {
	merged := Document{Top: &Table{Path: t.Main, Where: t.Main}}
	for _, file := range t.Files {
		doc, err := Parse(file, kinds...)
		if err != nil {
			return merged, err
		}
		for _, e := range doc.Top.entries {
			if first := merged.Top.find(e.key); first != nil {
				return merged, fault.Input("%.80q is already set at %s", e.key, first.where).WithFix("remove one").At(e.where)
			}
			merged.Top.entries = append(merged.Top.entries, e)
		}
		merged.Sections = append(merged.Sections, doc.Sections...)
	}
	return merged, nil
}
