package differential

import (
	"path"
	"regexp"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/cluster"
)

const (
	// standInImage replaces every image. Its programs are busybox and the scripts in testdata/bin.
	standInImage = "podsweep.test/stand-in:1"
	// ledgerAddress is also in testdata/bin/tell.
	ledgerAddress = cluster.Host + ":9100"

	maxRetries = 3
)

var (
	accountLine   = regexp.MustCompile(`(?m)(serviceAccountName:) .*$`)
	namespaceLine = regexp.MustCompile(`(?m)^ *namespace: argo\n`)
	imageLine     = regexp.MustCompile(`(?m)\b(image:) .*$`)
	fixedName     = regexp.MustCompile(`(?m)^(  name: [-a-z0-9]+)$`)
	sleepCall     = regexp.MustCompile(`\bsleep (\d+[smh]?\b|\{\{[^}]*\}\})`)
)

// localize points a workflow's text at the test cluster's account, namespace and object store, and takes chance out of it.
func localize(text string) string {
	text = namespaceLine.ReplaceAllString(accountLine.ReplaceAllString(text, "$1 default"), "")
	return strings.NewReplacer("minio:9000", cluster.S3Address, "${RANDOM}", "${DICE}", "$RANDOM", "$DICE").Replace(text)
}

// entrypoint gives the stand-in for what an image runs by default.
func entrypoint(image string) (program string, known bool) {
	switch name, _, _ := strings.Cut(path.Base(image), ":"); name {
	case "argosay":
		return "/argosay", true
	case "whalesay":
		return "cowsay", true
	case "curl", "influxdb", "nginx", "python":
		return name, true
	case "alpine", "argoexec", "bash", "busybox", "centos", "debian", "ubuntu":
		return "env", true
	}
	return "", false
}

// withStandIns returns a copy that runs offline and quickly, and whose commands report to the ledger.
func withStandIns(original *wfv1.WorkflowSpec) wfv1.WorkflowSpec {
	spec := original.DeepCopy()
	// The test reads the workflow after it has ended.
	spec.TTLStrategy = nil
	// The stand-ins read their namespace beside the token.
	spec.AutomountServiceAccountToken = nil
	if gc := spec.PodGC; gc != nil && gc.DeleteDelayDuration != "" {
		gc.DeleteDelayDuration = "2s"
	}
	for i := range spec.Templates {
		swapTemplate(&spec.Templates[i], spec.ActiveDeadlineSeconds != nil)
	}
	return *spec
}

func swapTemplate(t *wfv1.Template, hasDeadline bool) {
	for _, task := range tasks(t) {
		if task.Inline != nil {
			swapTemplate(task.Inline, hasDeadline)
		}
	}
	t.AutomountServiceAccountToken = nil
	if retry := t.RetryStrategy; retry != nil && retry.Limit != nil && retry.Limit.IntValue() > maxRetries {
		retry.Limit = ptr.To(intstr.FromInt32(maxRetries))
	}
	if t.HTTP != nil {
		t.HTTP.URL = "http://" + ledgerAddress + "/page"
	}
	if r := t.Resource; r != nil {
		r.Manifest = imageLine.ReplaceAllString(r.Manifest, "$1 "+standInImage)
		for _, artifact := range t.Inputs.Artifacts {
			if artifact.Raw != nil {
				artifact.Raw.Data = imageLine.ReplaceAllString(artifact.Raw.Data, "$1 "+standInImage)
			}
		}
		// Runs share a namespace.
		r.Manifest = fixedName.ReplaceAllString(r.Manifest, "$1-{{workflow.name}}")
	}
	// What sleeps in order to be stopped must still be there when that happens.
	if !hasDeadline && t.ActiveDeadlineSeconds == nil && !t.IsDaemon() {
		shortenSleeps(t)
	}
	for _, c := range containers(t) {
		if len(c.Command) == 0 {
			program, _ := entrypoint(c.Image)
			c.Command = []string{program}
		}
		c.Command = append([]string{"/bin/step"}, c.Command...)
		c.Image, c.ImagePullPolicy, c.Resources = standInImage, corev1.PullNever, corev1.ResourceRequirements{}
		if probe := c.ReadinessProbe; probe != nil {
			probe.InitialDelaySeconds, probe.PeriodSeconds = 0, 2
		}
	}
}

func shortenSleeps(t *wfv1.Template) {
	if t.Script != nil {
		t.Script.Source = sleepCall.ReplaceAllString(t.Script.Source, "sleep 1")
	}
	for _, c := range mainContainers(t) {
		previous := ""
		for _, words := range [][]string{c.Command, c.Args} {
			for i, word := range words {
				if words[i] = sleepCall.ReplaceAllString(word, "sleep 1"); path.Base(previous) == "sleep" {
					words[i] = "1"
				}
				previous = word
			}
		}
	}
}

func mainContainers(t *wfv1.Template) (all []*corev1.Container) {
	if t.Container != nil {
		all = append(all, t.Container)
	}
	if t.Script != nil {
		all = append(all, &t.Script.Container)
	}
	if set := t.ContainerSet; set != nil {
		for i := range set.Containers {
			all = append(all, &set.Containers[i].Container)
		}
	}
	return all
}

func containers(t *wfv1.Template) []*corev1.Container {
	all := mainContainers(t)
	for _, others := range [][]wfv1.UserContainer{t.InitContainers, t.Sidecars} {
		for i := range others {
			all = append(all, &others[i].Container)
		}
	}
	return all
}
