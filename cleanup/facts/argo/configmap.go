package argo

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const defaultDeleteDelay = 5 * time.Second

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

// LabelledAsControllers reports whether argo-helm made the ConfigMap for the controller. It cuts a long name at 63 characters.
func LabelledAsControllers(configMap *corev1.ConfigMap) bool {
	return configMap.Labels["app.kubernetes.io/part-of"] == "argo-workflows" && configMap.Labels["app.kubernetes.io/name"] == "argo-workflows-cm"
}

// settingsDocument names only the fields in use, since each release of Argo adds or drops others.
type settingsDocument struct {
	InstanceID  string           `json:"instanceID"`
	DeleteDelay *metav1.Duration `json:"podGCDeleteDelayDuration"`
	DeleteGrace *int64           `json:"podGCGracePeriodSeconds"`
}

// ReadSettings parses the controller's ConfigMap, in either of its forms.
func ReadSettings(configMap *corev1.ConfigMap) (Settings, error) {
	text, whole := configMap.Data["config"]
	if whole && len(configMap.Data) > 1 {
		return Settings{}, errors.New("beside the key config there are others, and Argo lets such a ConfigMap only have one item")
	}
	for key, value := range configMap.Data {
		// Argo ignores the case of a key, and reads each value as YAML.
		switch strings.ToLower(key) {
		case "instanceid", "podgcdeletedelayduration", "podgcgraceperiodseconds":
			text += fmt.Sprintf("%s:\n  %s\n", key, strings.ReplaceAll(value, "\n", "\n  "))
		}
	}
	var document settingsDocument
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return Settings{}, err
	}
	settings := Settings{InstanceID: document.InstanceID, DeleteDelay: defaultDeleteDelay}
	if document.DeleteDelay != nil {
		settings.DeleteDelay = max(document.DeleteDelay.Duration, 0)
	}
	if document.DeleteGrace != nil {
		grace := seconds(*document.DeleteGrace)
		settings.DeleteGrace = &grace
	}
	return settings, nil
}
