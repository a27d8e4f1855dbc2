// Package value has the kinds of flag. Each checks itself as it is set, so that the command line and the config file share one check.
package value

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	boolKind = "bool"
	listKind = "namespaces"
)

// Value is a pflag.Value that reads and writes a variable.
type Value struct {
	kind      string
	set       func(string) error
	text      func() (_ string, set bool)
	noDefault bool
	// patience orders the values from harsh to mild. It is nil for a kind that has no such order.
	patience func() time.Duration
}

// Type is what help calls the kind.
func (v Value) Type() string { return v.kind }

// Set changes nothing if it fails, except in a list.
func (v Value) Set(raw string) error { return v.set(raw) }

// Text returns what Set reads, and whether the variable is set at all.
func (v Value) Text() (_ string, set bool) { return v.text() }

// String is what help shows as the default.
func (v Value) String() string {
	if setTo, _ := v.text(); !v.noDefault {
		return setTo
	}
	return ""
}

// NoDefault is for a flag whose help says its default in words.
func (v Value) NoDefault() Value {
	v.noDefault = true
	return v
}

// IsBool is true for a flag that takes no value.
func (v Value) IsBool() bool { return v.kind == boolKind }

// IsList is true for a flag that may be given more than once, or with commas.
func (v Value) IsList() bool { return v.kind == listKind }

// MilderThan compares two values of a Bool, where false is milder, or of an OrOff, where longer is and off is mildest.
func (v Value) MilderThan(other Value) bool {
	return v.patience != nil && v.patience() > other.patience()
}

// Parsed is a value of any kind. An empty text counts as not set.
func Parsed[T any](kind string, target *T, parse func(string) (T, error)) Value {
	return Value{
		kind: kind,
		text: func() (string, bool) { return fmt.Sprint(*target), fmt.Sprint(*target) != "" },
		set: func(raw string) error {
			parsed, err := parse(raw)
			if err == nil {
				*target = parsed
			}
			return err
		},
	}
}

// OneOf takes only the choices.
func OneOf[T ~string](target *T, choices ...T) Value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return Parsed(strings.Join(names, "|"), target, func(raw string) (T, error) {
		if !slices.Contains(names, raw) {
			return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
		}
		return T(raw), nil
	})
}

// Bool turns a feature on or off.
func Bool(target *bool) Value {
	v := Parsed(boolKind, target, parseBool)
	v.patience = func() time.Duration {
		if *target {
			return 0
		}
		return math.MaxInt64
	}
	return v
}

// OrOff is a duration whose feature can be turned off, which nil stands for.
func OrOff(target **time.Duration, parse func(string) (time.Duration, error)) Value {
	v := Parsed("duration", target, func(raw string) (*time.Duration, error) {
		if text.IsOff(raw) {
			return nil, nil
		}
		d, err := parse(raw)
		if err != nil {
			return nil, fmt.Errorf("%w, or off", err)
		}
		return &d, nil
	})
	v.text = func() (string, bool) { return text.Duration(*target), true }
	v.patience = func() time.Duration { return ptr.Deref(*target, math.MaxInt64) }
	return v.NoDefault()
}

// optional leaves the target nil until the flag is given.
func optional[T any](kind string, target **T, parse func(string) (T, error), format func(*T) string) Value {
	v := Parsed(kind, target, func(raw string) (*T, error) {
		parsed, err := parse(raw)
		return &parsed, err
	})
	v.text = func() (string, bool) { return format(*target), *target != nil }
	return v.NoDefault()
}

// OptionalDuration is nil until it is given.
func OptionalDuration(target **time.Duration) Value {
	return optional("duration", target, text.ParseDuration, text.Duration)
}

// InstanceID is nil until it is given. An empty one is that of the Argo instance with no ID.
func InstanceID(target **string) Value {
	return optional("id", target, parseLabelValue, func(id *string) string { return ptr.Deref(id, "") })
}

// Namespaces is a list of their names.
func Namespaces(target *[]string) Value {
	return Value{
		kind: listKind,
		text: func() (string, bool) { return strings.Join(*target, ","), len(*target) > 0 },
		set: func(raw string) error {
			for part := range strings.SplitSeq(raw, ",") {
				name, err := ParseNamespace(strings.TrimSpace(part))
				if err != nil {
					return err
				}
				*target = append(*target, name)
			}
			return nil
		},
	}
}

// String takes any text.
func String(target *string) Value {
	return Parsed("string", target, func(raw string) (string, error) { return raw, nil })
}

// Namespace is the name of one.
func Namespace(target *string) Value { return Parsed("namespace", target, ParseNamespace) }

// Name is that of an object, or empty.
func Name(target *string) Value { return Parsed("name", target, ParseName) }

// Workflow is the name of one.
func Workflow(target *string) Value { return Parsed("name", target, ParseWorkflow) }

// Selector is a label selector.
func Selector(target *string) Value { return Parsed("selector", target, parseSelector) }

// ConfigMap is NAME or NAMESPACE/NAME.
func ConfigMap(target *types.NamespacedName) Value {
	return Parsed("[namespace/]name", target, parseConfigMap).NoDefault()
}

// Timeout is a duration above zero.
func Timeout(target *time.Duration) Value { return Parsed("duration", target, ParseTimeout) }

// Count is a whole number above zero.
func Count(target *int) Value { return Parsed("int", target, parseCount) }

// Rate is a number of requests a second, or zero for no limit.
func Rate(target *float32) Value { return Parsed("rate", target, parseRate) }
