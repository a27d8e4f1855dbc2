//go:build compat

package compat

import (
	"cmp"
	"go/types"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// printed has the type that each command prints with -o json, by itself or as the items of a list.
var printed = map[string]struct{ pkg, name string }{
	"status": {"cleanup/command/status", "Pod"},
	"report": {"cleanup/command/status", "Summary"},
	"stop":   {"cleanup/command/stop", "Result"},
	"delete": {"cleanup/command/deletion", "Result"},
	"doctor": {"cleanup/command/doctor", "Finding"},
	"pause":  {"cleanup/command/pause", "Answer"},
}

// jsonOutput lists the fields of those types by their paths, and the codes that each can hold.
func jsonOutput(t *testing.T) (lines []string) {
	var walk func(at string, of types.Type)
	walk = func(at string, of types.Type) {
		of = types.Unalias(of)
		if of.String() == "time.Time" {
			lines = append(lines, at+" is a time")
			return
		}
		switch underlying := of.Underlying().(type) {
		case *types.Pointer:
			walk(at, underlying.Elem())
		case *types.Slice:
			walk(at+"[]", underlying.Elem())
		case *types.Map:
			walk(at+".*", underlying.Elem())
		case *types.Struct:
			for i := range underlying.NumFields() {
				key, _, _ := strings.Cut(reflect.StructTag(underlying.Tag(i)).Get("json"), ",")
				if field := underlying.Field(i); field.Embedded() && key == "" {
					walk(at, field.Type())
				} else if field.Exported() && key != "-" {
					walk(at+"."+cmp.Or(key, field.Name()), field.Type())
				}
			}
		default:
			lines = append(lines, at+" is "+underlying.String())
			for _, code := range codesOf(t, of) {
				lines = append(lines, at+" may be "+code)
			}
		}
	}
	for command, document := range printed {
		object := load(t, document.pkg).Scope().Lookup(document.name)
		require.NotNil(t, object, command)
		walk("json "+command+" ", object.Type())
	}
	return lines
}

// codesOf returns the constants of one of podsweep's own types.
func codesOf(t *testing.T, of types.Type) (codes []string) {
	named, ok := of.(*types.Named)
	if !ok {
		return nil
	}
	path, own := strings.CutPrefix(named.Obj().Pkg().Path(), module)
	if !own {
		return nil
	}
	declared := load(t, path).Scope()
	for _, name := range declared.Names() {
		if constant, ok := declared.Lookup(name).(*types.Const); ok && constant.Type().String() == of.String() {
			codes = append(codes, constant.Val().ExactString())
		}
	}
	return codes
}
