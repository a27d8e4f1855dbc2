//go:build compat

package compat

import (
	"fmt"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/podsweep/podsweep/"

func load(t *testing.T, path string) *types.Package {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, module+path)
	require.NoError(t, err)
	require.Empty(t, loaded[0].Errors)
	return loaded[0].Types
}

// library lists the exports of executor, the only package that is promised to other programs.
func library(t *testing.T) (lines []string) {
	exports := load(t, "executor").Scope()
	for _, name := range exports.Names() {
		if object := exports.Lookup(name); object.Exported() {
			for _, fact := range factsOf(object) {
				lines = append(lines, "go executor."+name+strings.ReplaceAll(fact, module, ""))
			}
		}
	}
	return lines
}

func factsOf(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{" const " + spell(object.Type()) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return factsOfType(types.Unalias(object.Type()))
	}
	return []string{" " + spell(object.Type())}
}

func factsOfType(t types.Type) (facts []string) {
	if types.Comparable(t) {
		facts = append(facts, " is comparable")
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		facts = append(facts, " type struct")
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				facts = append(facts, strings.TrimSpace("."+field.Name()+" "+spell(field.Type())+" "+underlying.Tag(i)))
			}
		}
	case *types.Interface:
		// All on one line: a new method breaks those who implement it.
		fact := " type interface"
		for method := range underlying.Methods() {
			fact += "; " + method.Name() + " " + spell(method.Type())
		}
		return append(facts, fact)
	default:
		facts = append(facts, " type "+spell(underlying))
	}
	for receiver, of := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				facts = append(facts, fmt.Sprintf(".%s method of %s %s", method.Obj().Name(), receiver, spell(method.Type())))
			}
		}
	}
	return facts
}

// spell leaves out the names of parameters, which callers do not depend on.
func spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t.String()
	}
	list := func(tuple *types.Tuple) string {
		var spelt []string
		for v := range tuple.Variables() {
			spelt = append(spelt, spell(v.Type()))
		}
		return strings.Join(spelt, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return "func(" + parameters + ") (" + list(signature.Results()) + ")"
}
