package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Input is the Settings as a person gives them. A flag wins over the config file, and both over what is adopted and the defaults.
type Input struct {
	Settings
	// File is the path of the config file, if there is one.
	File string
	// given holds the flags of the settings that the person has chosen.
	given sets.Set[string]
}

// NewInput starts from the defaults.
func NewInput() *Input { return &Input{Settings: Default(), given: sets.New[string]()} }

// Bind offers the flags of these groups, or all flags if none is named.
func (in *Input) Bind(flags *pflag.FlagSet, groups ...Group) {
	for _, row := range in.table() {
		if len(groups) == 0 || slices.Contains(groups, row.group) {
			row.bind(flags)
		}
	}
}

// BindNamed offers single flags.
func (in *Input) BindNamed(flags *pflag.FlagSet, names ...string) {
	table := in.table()
	for _, name := range names {
		table[slices.IndexFunc(table, func(row setting) bool { return row.name() == name })].bind(flags)
	}
}

// Load follows the parsing of flags, and reads the config file for whatever they have left alone.
// A command's own flag that has a setting's name, as kubectl's --namespace does, overrides the file too.
func (in *Input) Load(flags *pflag.FlagSet) error {
	flags.Visit(func(flag *pflag.Flag) { in.given.Insert(flag.Name) })
	if in.File != "" {
		opened, err := os.Open(in.File)
		if err != nil {
			return fmt.Errorf("--config: %w", err)
		}
		defer opened.Close()
		if err := (&file{into: &in.Settings, given: in.given}).read(opened); err != nil {
			return fmt.Errorf("%s: %w", in.File, err)
		}
	}
	if in.DryRun {
		in.Policy = in.Observing()
	}
	// A Lease is a write, and observers cannot get in each other's way.
	in.LeaderElect = in.LeaderElect && in.Writes()
	return nil
}

// Key returns the config key of a flag, or nothing if no file can set it.
func Key(flag string) string {
	for _, row := range new(Settings).table() {
		if row.name() == flag {
			return row.key()
		}
	}
	return ""
}

func (row setting) name() string {
	name, _, _ := strings.Cut(row.flag, " ")
	return name
}

// key is the flag's name in camel case, and in the plural for a list.
func (row setting) key() string {
	words := strings.Split(strings.NewReplacer("-id", "-ID", "configmap", "config-map").Replace(row.name()), "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	if row.value.IsList() {
		words = append(words, "s")
	}
	return strings.Join(words, "")
}

func (row setting) bind(flags *pflag.FlagSet) {
	name, shorthand, _ := strings.Cut(row.flag, " ")
	if flag := flags.VarPF(row.value, name, shorthand, row.help); row.value.IsBool() {
		flag.NoOptDefVal = "true"
	}
}
