package locktest

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// encode returns a record's content: the name of T on one line, and then the value
// as JSON. It fails if decode would not give the value back.
func encode[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var back T
	if err := json.Unmarshal(text, &back); err != nil {
		return nil, err
	}
	if part := changed("value", reflect.ValueOf(&value), reflect.ValueOf(&back)); part != "" {
		return nil, fmt.Errorf("%s of %s does not survive JSON, in which it travels between processes: use exported fields of concrete types", part, typeName[T]())
	}
	return append([]byte(typeName[T]()+"\n"), text...), nil
}

func decode[T any](content []byte, to *T) error {
	name, text, whole := bytes.Cut(content, []byte("\n"))
	if whole && string(name) != typeName[T]() {
		return fmt.Errorf("it was set up with the type %.200q, not %q: fixtures of different types need different Names", name, typeName[T]())
	}
	return json.Unmarshal(text, to)
}

func typeName[T any]() string {
	t := reflect.TypeFor[T]()
	if t.PkgPath() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}

// changed returns the path of a part of sent that got lacks, or "". Unlike
// [reflect.DeepEqual], it takes empty for nil, and trusts a type that encodes itself,
// such as time.Time.
func changed(path string, sent, got reflect.Value) (part string) {
	kind := sent.Kind()
	switch {
	case !got.IsValid() || got.Type() != sent.Type():
		return path
	case sent.IsZero(), (kind == reflect.Slice || kind == reflect.Map) && sent.Len() == 0:
		return ""
	case encodesItself(sent.Type()) && !got.IsZero():
		return ""
	}
	switch kind {
	case reflect.Pointer, reflect.Interface:
		return changed(path, sent.Elem(), got.Elem())
	case reflect.Struct:
		for i := 0; i < sent.NumField() && part == ""; i++ {
			part = changed(path+"."+sent.Type().Field(i).Name, sent.Field(i), got.Field(i))
		}
	case reflect.Slice, reflect.Array:
		if got.Len() != sent.Len() {
			return path
		}
		for i := 0; i < sent.Len() && part == ""; i++ {
			part = changed(path+"[]", sent.Index(i), got.Index(i))
		}
	case reflect.Map:
		for entries := sent.MapRange(); part == "" && entries.Next(); {
			part = changed(path+"[]", entries.Value(), got.MapIndex(entries.Key()))
		}
	default:
		if got.IsZero() || !sent.Equal(got) { // Equal panics on a func
			return path
		}
	}
	return part
}

func encodesItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
