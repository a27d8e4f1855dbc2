package control

import (
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
	"github.com/podsweep/podsweep/executor"
)

// published is the settings that bear on decisions, as a config file. Anyone may read them, so there is no command among them.
type published struct {
	Version           int      `json:"version"`
	Namespaces        []string `json:"namespaces,omitempty"`
	ExcludeNamespaces []string `json:"excludeNamespaces,omitempty"`
	NamespaceSelector string   `json:"namespaceSelector,omitempty"`
	Selector          string   `json:"selector,omitempty"`

	Stop                 policy.Mode `json:"stop"`
	GC                   policy.Mode `json:"gc"`
	TeamSettings         bool        `json:"teamSettings"`
	KubeletStop          bool        `json:"kubeletStop"`
	Claims               bool        `json:"claims"`
	UnknownSidecarWait   string      `json:"unknownSidecarWait"`
	WaitContainerTimeout string      `json:"waitContainerTimeout"`
	FailUnstartableAfter string      `json:"failUnstartableAfter"`
	RetainSucceeded      string      `json:"retainSucceeded"`
	RetainFailed         string      `json:"retainFailed"`
	ForceDeleteLostAfter string      `json:"forceDeleteLostAfter"`
	MaxDeletes           string      `json:"maxDeletes"`

	ArgoNamespace string `json:"argoNamespace"`
	InstanceID    string `json:"instanceID"`
	GCDeleteDelay string `json:"gcDeleteDelay,omitempty"`
	GCGracePeriod string `json:"gcGracePeriod,omitempty"`

	Recipes []publishedRecipe `json:"recipes,omitempty"`
}

type publishedRecipe struct {
	Container string            `json:"container,omitempty"`
	Image     string            `json:"image,omitempty"`
	Stop      executor.StopMode `json:"stop,omitempty"`
	Network   bool              `json:"network,omitempty"`
	Native    *bool             `json:"native,omitempty"`
}

// describe takes the settings in force, which have Argo's filled in.
func describe(c config.Config, s policy.Settings) (string, error) {
	p := published{
		Version: 1, Namespaces: c.Namespaces, ExcludeNamespaces: c.ExcludeNamespaces, NamespaceSelector: c.NamespaceSelector, Selector: c.Selector,
		Stop: s.Stop, GC: s.GC, TeamSettings: s.TeamSettings, KubeletStop: s.KubeletStop, WaitContainerTimeout: text.Duration(s.WaitTimeout),
		Claims: s.Claims, UnknownSidecarWait: text.Duration(s.UnknownSidecarWait),
		FailUnstartableAfter: text.Duration(s.FailUnstartableAfter),
		RetainSucceeded:      text.Duration(s.RetainSucceeded), RetainFailed: text.Duration(s.RetainFailed),
		ForceDeleteLostAfter: text.Duration(s.ForceDeleteLostAfter), MaxDeletes: c.MaxDeletes.String(),
		ArgoNamespace: c.Argo.Namespace, InstanceID: s.Argo.InstanceID,
	}
	if s.Paused == "" {
		p.GCDeleteDelay, p.GCGracePeriod = ifSet(&s.Argo.DeleteDelay), ifSet(s.Argo.DeleteGrace)
	}
	for _, r := range c.Recipes {
		switch {
		case len(r.Command) > 0 && sidecar.DoesNothing(r.Command):
			r.Stop = executor.StopNever
		case len(r.Command) > 0 && r.Stop == "":
			r.Stop = executor.StopByExec
		}
		p.Recipes = append(p.Recipes, publishedRecipe{Container: r.Container, Image: r.Image, Stop: r.Stop, Network: r.Network, Native: r.Native})
	}
	encoded, err := yaml.Marshal(p)
	if err != nil {
		return "", fmt.Errorf("encode the settings: %w", err)
	}
	return string(encoded), nil
}

// ifSet raises a negative duration, which a library caller's Config can hold, to the zero that it acts as.
func ifSet(d *time.Duration) string {
	if d == nil {
		return ""
	}
	least := max(*d, 0)
	return text.Duration(&least)
}
