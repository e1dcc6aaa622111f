package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
)

// writeJSON prints a result, which is a struct, as one object. Every list in it is a list, even an empty one, and it always has "changed".
// Only a command that can change the host has that field in its own result.
func writeJSON(w io.Writer, result any) error {
	value := reflect.New(reflect.TypeOf(result))
	value.Elem().Set(reflect.ValueOf(result))
	fillLists(value)

	var compact, indented bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value.Interface()); err != nil {
		return err
	}
	document := compact.Bytes()
	if _, has := reflect.TypeOf(result).FieldByName("Changed"); !has {
		document = append([]byte(`{"changed":false,`), document[1:]...)
	}
	if err := json.Indent(&indented, document, "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(w)
	return err
}

// fillLists replaces each nil slice, which JSON would show as null.
func fillLists(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		fillLists(value.Elem())
	case reflect.Struct:
		for i := range value.NumField() {
			fillLists(value.Field(i))
		}
	case reflect.Slice:
		if value.IsNil() && value.CanSet() {
			value.Set(reflect.MakeSlice(value.Type(), 0, 0))
		}
		for i := range value.Len() {
			if value.CanSet() {
				fillLists(value.Index(i))
			}
		}
	default:
	}
}
