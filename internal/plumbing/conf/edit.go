package conf

import (
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// Line writes a key with one string, or a list of them. The values have been parsed, so Go's quoting is TOML's.
func Line(key string, values ...string) string {
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = strconv.Quote(strings.Join(strings.Fields(v), " "))
	}
	if len(quoted) == 1 {
		return key + " = " + quoted[0] + "\n"
	}
	return key + " = [" + strings.Join(quoted, ", ") + "]\n"
}

// Replace changes one key of a table that was parsed from f, and keeps the comments and all else.
func (f File) Replace(t *Table, key string, values ...string) File {
	e := t.find(key)
	line := strings.TrimSuffix(Line(key, values...), "\n")
	f.Text = slices.Concat(f.Text[:e.start], []byte(line), f.Text[e.end:])
	return f
}

// RequireAlone refuses unless the section has its drop-in to itself, so that the file can be replaced or deleted.
// Others are the other kinds of section that the file may have.
func (t Tree) RequireAlone(section *Table, name string, others ...string) error {
	file, _ := t.Find(section.Path)
	doc, err := Parse(file, append(others, section.Name)...)
	if err != nil {
		return err
	}
	if section.Path == t.Main || len(doc.Sections) != 1 || len(doc.Top.entries) != 0 {
		return fault.Input("%s does not have a drop-in file to itself", name).
			WithFix("edit that file, then run apply").At(section.Where)
	}
	return nil
}

// SoftRoCEFile returns the file that adds an interface to soft_roce, and false if that lists it already.
func (t Tree) SoftRoCEFile(top *Table, iface string) (File, bool) {
	e := top.find("soft_roce")
	if e == nil {
		// No client's or target's name starts with an underscore.
		file, _ := t.Find(t.DropIn("_soft-roce"))
		return File{t.DropIn("_soft-roce"), append([]byte(Line("soft_roce", iface)), file.Text...)}, true
	}
	var listed []string
	for _, v := range e.values {
		listed = append(listed, strings.TrimSpace(v.text))
	}
	file, _ := t.Find(e.where[:strings.LastIndexByte(e.where, ':')])
	return file.Replace(top, "soft_roce", append(listed, iface)...), !slices.Contains(listed, iface)
}
