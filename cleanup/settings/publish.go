package settings

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/executor"
)

func (g Group) published() bool { return g >= ScopeGroup && g <= ArgoGroup }

type publishedRecipe struct {
	Container string            `yaml:"container,omitempty"`
	Image     string            `yaml:"image,omitempty"`
	Native    *bool             `yaml:"native,omitempty"`
	Network   bool              `yaml:"network,omitempty"`
	Stop      executor.StopMode `yaml:"stop,omitempty"`
}

// Publish writes the settings that bear on decisions as a config file. Anyone may read that, so it has no command.
func (s Settings) Publish() (string, error) {
	document := map[string]*yaml.Node{"version": {Kind: yaml.ScalarNode, Value: configVersion}}
	var faults []error
	for _, row := range s.table() {
		setTo, set := row.value.Text()
		if !set || !row.group.published() {
			continue
		}
		node := &yaml.Node{Kind: yaml.ScalarNode, Value: setTo}
		if row.value.IsList() {
			faults = append(faults, node.Encode(strings.Split(setTo, ",")))
		} else if !row.value.IsBool() {
			faults = append(faults, node.Encode(setTo))
		}
		document[row.key()] = node
	}
	var recipes []publishedRecipe
	for _, r := range s.Recipes {
		recipes = append(recipes, publishedRecipe{Container: r.Container, Image: r.Image, Native: r.Native, Network: r.Network, Stop: stopOf(r.Stop, r.Command)})
	}
	if len(recipes) > 0 {
		document["recipes"] = &yaml.Node{}
		faults = append(faults, document["recipes"].Encode(recipes))
	}

	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(append(faults, encoder.Encode(document), encoder.Close())...); err != nil {
		return "", fmt.Errorf("encode the settings: %w", err)
	}
	return out.String(), nil
}

// Digest stands for the settings that bear on decisions.
func (s Settings) Digest() string {
	// Whoever publishes them hears of a fault.
	published, _ := s.Publish()
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(published)))
}

// Adopt returns the settings that a podsweep has published, but for those that the person has chosen.
func (in *Input) Adopt(published string) (Settings, error) {
	theirs, given := in.Settings, in.given.Clone()
	// On the command line these say what to look at, and not what podsweep serves.
	theirs.Namespaces, theirs.ExcludeNamespaces, theirs.NamespaceSelector, theirs.Selector = nil, nil, "", ""
	for _, row := range theirs.table() {
		if row.group == ScopeGroup {
			given.Delete(row.name())
		}
	}
	theirs.Recipes = slices.Clone(theirs.Recipes)
	if err := (&file{into: &theirs, given: given, published: true}).read(strings.NewReader(published)); err != nil {
		return Settings{}, err
	}
	if observing := theirs.Observing(); theirs.DryRun {
		if !in.given.Has("stop") {
			theirs.Stop = observing.Stop
		}
		if !in.given.Has("gc") {
			theirs.GC = observing.GC
		}
	}
	return theirs, nil
}

// StoppingAs returns the settings with those of StopGroup, and the recipes, taken from some running podsweeps. Where they differ, the mildest counts.
func (s Settings) StoppingAs(running ...Settings) Settings {
	var recipes, never []executor.Recipe
	ours := s.table()
	for n, other := range running {
		for i, theirs := range other.table() {
			if setTo, _ := theirs.value.Text(); theirs.group == StopGroup && (n == 0 || theirs.value.MilderThan(ours[i].value)) {
				// A value reads its own text.
				_ = ours[i].value.Set(setTo)
			}
		}
		recipes = append(recipes, other.Recipes...)
	}
	// The first recipe that matches applies, so one install's could hide another's.
	if len(running) > 1 {
		never = slices.DeleteFunc(slices.Clone(recipes), func(r executor.Recipe) bool { return r.Stop != executor.StopNever })
	}
	s.Recipes = slices.Concat(s.Recipes, never, recipes)
	return s
}

// LogFields returns the settings of some groups that are set, by their config keys.
func (s Settings) LogFields(groups ...Group) logrus.Fields {
	fields := logrus.Fields{}
	for _, row := range s.table() {
		switch setTo, set := row.value.Text(); {
		case !set || !slices.Contains(groups, row.group):
		case row.value.IsBool():
			fields[row.key()] = setTo == "true"
		default:
			fields[row.key()] = setTo
		}
	}
	return fields
}
