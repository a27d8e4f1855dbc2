package argo

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func TestReadSettings(t *testing.T) {
	full := Settings{InstanceID: "blue", DeleteDelay: time.Minute, DeleteGrace: ptr.To(7 * time.Second)}
	for name, c := range map[string]struct {
		data  map[string]string
		want  Settings
		fault string
	}{
		"an empty ConfigMap means Argo's defaults": {want: Settings{DeleteDelay: 5 * time.Second}},
		"a key for each setting": {
			data: map[string]string{"instanceID": "blue", "podGCDeleteDelayDuration": "1m", "podGCGracePeriodSeconds": "7", "parallelism": "3"}, want: full,
		},
		"one key for all": {
			data: map[string]string{"config": "instanceID: blue\npodGCDeleteDelayDuration: 1m\npodGCGracePeriodSeconds: 7\n"}, want: full,
		},
		"negative times count as zero": {
			data: map[string]string{"podGCDeleteDelayDuration": "-1m", "podGCGracePeriodSeconds": "-7"}, want: Settings{DeleteGrace: ptr.To[time.Duration](0)},
		},
		"a huge grace does not overflow": {
			data: map[string]string{"podGCDeleteDelayDuration": "0s", "podGCGracePeriodSeconds": strconv.FormatInt(math.MaxInt64, 10)},
			want: Settings{DeleteGrace: ptr.To(longestGraceSeconds * time.Second)},
		},
		"the two forms do not mix": {data: map[string]string{"config": "", "instanceID": "blue"}, fault: "only have one item"},
		"keys of other releases are ignored, whatever they hold": {
			data: map[string]string{"instanceID": "blue", "failedPodRestart": "enabled: true\n", "later": "{["}, want: Settings{InstanceID: "blue", DeleteDelay: 5 * time.Second},
		},
		"keys and values are read as Argo reads them": {
			data: map[string]string{"instanceId": "12", "podGCDeleteDelayDuration": "\"1m\"\r\n"}, want: Settings{InstanceID: "12", DeleteDelay: time.Minute},
		},
		"a delay must be a duration": {data: map[string]string{"podGCDeleteDelayDuration": "soon"}, fault: "soon"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ReadSettings(&corev1.ConfigMap{Data: c.data})
			if c.fault != "" {
				require.ErrorContains(t, err, c.fault)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestTheControllersConfigMapIsKnownByItsEnding(t *testing.T) {
	for name, want := range map[string]bool{
		"workflow-controller-configmap":                     true,
		"prod-argo-workflows-workflow-controller-configmap": true,
		"myworkflow-controller-configmap":                   false,
		"workflow-controller-configmap-backup":              false,
	} {
		assert.Equal(t, want, IsControllerConfigMap(name), name)
	}
}
