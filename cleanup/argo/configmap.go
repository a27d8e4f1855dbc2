package argo

import (
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/config"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
)

// ConfigMapName is the name of the controller's ConfigMap in Argo's own manifests.
const ConfigMapName = common.ConfigMapName

// Settings are those of Argo's controller that bear on cleanup.
type Settings struct {
	InstanceID  string
	DeleteDelay time.Duration
	// DeleteGrace is nil when each pod's own grace applies.
	DeleteGrace *time.Duration
}

// IsControllerConfigMap reports whether name is ConfigMapName, alone or behind the prefix that argo-helm gives it.
func IsControllerConfigMap(name string) bool {
	return name == ConfigMapName || strings.HasSuffix(name, "-"+ConfigMapName)
}

// ReadSettings parses the controller's ConfigMap, in either of its forms, with Argo's own parser.
func ReadSettings(configMap *corev1.ConfigMap) (Settings, error) {
	parsed, err := config.NewController(configMap.Namespace, configMap.Name, nil).Parse(configMap)
	if err != nil {
		return Settings{}, err
	}
	settings := Settings{InstanceID: parsed.InstanceID, DeleteDelay: max(parsed.GetPodGCDeleteDelayDuration(), 0)}
	if parsed.PodGCGracePeriodSeconds != nil {
		grace := seconds(*parsed.PodGCGracePeriodSeconds)
		settings.DeleteGrace = &grace
	}
	return settings, nil
}
