package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup"
)

// value is a flag that checks itself as it is set, so that the command line and the config file share one check.
type value struct {
	kind string
	set  func(string) error
	show func() string
}

func (v value) Type() string          { return v.kind }
func (v value) Set(text string) error { return v.set(text) }
func (v value) String() string        { return v.show() }

func parsed[T any](kind string, target *T, parse func(string) (T, error)) pflag.Value {
	return value{kind: kind, show: func() string { return fmt.Sprint(*target) }, set: func(text string) error {
		v, err := parse(text)
		if err == nil {
			*target = v
		}
		return err
	}}
}

// unshown has no default for help to show.
func unshown[T any](kind string, target *T, parse func(string) (T, error)) pflag.Value {
	return value{kind: kind, show: func() string { return "" }, set: parsed(kind, target, parse).Set}
}

// optional leaves the target nil until the flag is given.
func optional[T any](kind string, target **T, parse func(string) (T, error)) pflag.Value {
	return unshown(kind, target, func(text string) (*T, error) {
		v, err := parse(text)
		return &v, err
	})
}

// orOff is a duration whose feature can be turned off.
func orOff(target **time.Duration, parse func(string) (time.Duration, error)) pflag.Value {
	return unshown("duration", target, func(text string) (*time.Duration, error) {
		if cleanup.IsOff(text) {
			return nil, nil
		}
		d, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%w, or off", err)
		}
		return &d, nil
	})
}

func oneOf[T ~string](target *T, choices ...T) pflag.Value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return parsed(strings.Join(names, "|"), target, func(text string) (T, error) {
		if !slices.Contains(names, text) {
			return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
		}
		return T(text), nil
	})
}

const namespacesKind = "namespaces"

// namespaces may be given more than once, or with commas.
func namespaces(target *[]string) pflag.Value {
	return value{kind: namespacesKind, show: func() string { return strings.Join(*target, ",") }, set: func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			name, err := parseNamespace(strings.TrimSpace(part))
			if err != nil {
				return err
			}
			*target = append(*target, name)
		}
		return nil
	}}
}

func parseNamespace(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("want a namespace name: up to 63 lower-case letters, digits and hyphens")
	}
	return text, nil
}

// parseObjectName lets an empty name through, as the default.
func parseObjectName(text string) (string, error) {
	if text != "" && len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("want an object name: lower-case letters, digits, hyphens and dots")
	}
	return text, nil
}

func parseLabelValue(text string) (string, error) {
	if len(validation.IsValidLabelValue(text)) > 0 {
		return "", errors.New("want a label value: up to 63 letters, digits, hyphens, underscores and dots")
	}
	return text, nil
}

func parseSelector(text string) (string, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return "", fmt.Errorf("want a label selector such as team=data: %w", err)
	}
	return selector.String(), nil
}

func parseCap(text string) (cleanup.DeleteCap, error) {
	if cleanup.IsOff(text) {
		return cleanup.DeleteCap{}, nil
	}
	count, period, _ := strings.Cut(text, "/")
	deletes, countErr := strconv.ParseInt(strings.TrimSpace(count), 10, 32)
	per, periodErr := cleanup.ParseDuration(period)
	if countErr != nil || periodErr != nil || deletes < 1 || per < time.Second {
		return cleanup.DeleteCap{}, errors.New("want off, or N/DURATION such as 500/1h, with one delete and one second at least")
	}
	return cleanup.DeleteCap{Deletes: int(deletes), Per: per}, nil
}

// parseConfigMap reads NAME or NAMESPACE/NAME.
func parseConfigMap(text string) (cleanup.StateConfig, error) {
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		namespace, name = "", text
	} else if _, err := parseNamespace(namespace); err != nil || name == "" {
		return cleanup.StateConfig{}, errors.New("want NAME or NAMESPACE/NAME")
	}
	_, err := parseObjectName(name)
	return cleanup.StateConfig{Namespace: namespace, Name: name}, err
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := cleanup.ParseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("want a duration above zero")
	}
	return d, err
}

func parseCount(text string) (int, error) {
	const most = 100_000
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("want a whole number from 1 to %d", most)
	}
	return n, nil
}

func parseRate(text string) (float32, error) {
	rate, err := strconv.ParseFloat(text, 32)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) || (rate != 0 && rate < 1) {
		return 0, errors.New("want 1 or more requests a second, or 0 for no limit")
	}
	return float32(rate), nil
}
