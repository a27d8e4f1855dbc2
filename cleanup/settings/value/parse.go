package value

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup/text"
)

// ParseNamespace reads the name of a namespace.
func ParseNamespace(raw string) (string, error) {
	if len(validation.IsDNS1123Label(raw)) > 0 {
		return "", errors.New("want a namespace name: up to 63 lower-case letters, digits and hyphens")
	}
	return raw, nil
}

// ParseName reads the name of an object. It lets an empty one through, as the default.
func ParseName(raw string) (string, error) {
	if raw != "" && len(validation.IsDNS1123Subdomain(raw)) > 0 {
		return "", errors.New("want an object name: lower-case letters, digits, hyphens and dots")
	}
	return raw, nil
}

func parseLabelValue(raw string) (string, error) {
	if len(validation.IsValidLabelValue(raw)) > 0 {
		return "", errors.New("want a label value: up to 63 letters, digits, hyphens, underscores and dots")
	}
	return raw, nil
}

func parseSelector(raw string) (string, error) {
	selector, err := labels.Parse(raw)
	if err != nil {
		return "", fmt.Errorf("want a label selector such as team=data: %w", err)
	}
	return selector.String(), nil
}

// parseConfigMap reads NAME or NAMESPACE/NAME.
func parseConfigMap(raw string) (types.NamespacedName, error) {
	namespace, name, qualified := strings.Cut(raw, "/")
	if !qualified {
		namespace, name = "", raw
	} else if _, err := ParseNamespace(namespace); err != nil || name == "" {
		return types.NamespacedName{}, errors.New("want NAME or NAMESPACE/NAME")
	}
	_, err := ParseName(name)
	return types.NamespacedName{Namespace: namespace, Name: name}, err
}

// ParseTimeout reads a duration above zero.
func ParseTimeout(raw string) (time.Duration, error) {
	d, err := text.ParseDuration(raw)
	if err == nil && d == 0 {
		return 0, errors.New("want a duration above zero")
	}
	return d, err
}

func parseCount(raw string) (int, error) {
	const most = 100_000
	n, err := strconv.Atoi(raw)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("want a whole number from 1 to %d", most)
	}
	return n, nil
}

func parseRate(raw string) (float32, error) {
	rate, err := strconv.ParseFloat(raw, 32)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) || (rate != 0 && rate < 1) {
		return 0, errors.New("want 1 or more requests a second, or 0 for no limit")
	}
	return float32(rate), nil
}

// ParseWorkflow takes what can be both an object's name and the value of Argo's label.
func ParseWorkflow(raw string) (string, error) {
	_, nameErr := ParseName(raw)
	if _, labelErr := parseLabelValue(raw); raw == "" || nameErr != nil || labelErr != nil {
		return "", errors.New("want a workflow's name: up to 63 lower-case letters, digits, hyphens and dots")
	}
	return raw, nil
}

func parseBool(raw string) (bool, error) {
	truth, err := strconv.ParseBool(raw)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return truth, nil
}
