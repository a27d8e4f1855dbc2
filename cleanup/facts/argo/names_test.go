package argo

import (
	"testing"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
)

func TestTheNamesAreArgos(t *testing.T) {
	for argos, ours := range map[string]string{
		common.LabelKeyWorkflow:               WorkflowLabel,
		common.LabelKeyCompleted:              CompletedLabel,
		common.FinalizerPodStatus:             StatusFinalizer,
		common.FinalizerArtifactGC:            ArtifactGCFinalizer,
		common.LabelKeyReportOutputsCompleted: OutputsLabel,
		common.ConfigMapName:                  ConfigMapName,
		common.AnnotationKeyNodeID:            nodeIDAnnotation,
		common.AnnotationKeyNodeName:          nodeNameAnnotation,
		common.AnnotationKeyPodGCStrategy:     podGCAnnotation,
		common.LabelKeyControllerInstanceID:   InstanceLabel,
		common.LabelKeyComponent:              componentLabel,
		common.LabelKeyPreviousWorkflowName:   resubmittedLabel,
		common.LabelKeyOnExit:                 onExitLabel,
		common.EnvVarTemplate:                 templateVariable,
		common.InitContainerName:              initName,
		common.MainContainerName:              mainName,
		common.WaitContainerName:              waitName,
	} {
		assert.Equal(t, argos, ours)
	}
}
