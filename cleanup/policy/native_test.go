package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// admission is a pod as it reaches the webhook, and the operator's recipes.
type admission struct {
	*corev1.Pod
	recipes []executor.Recipe
}

func TestNatives(t *testing.T) {
	type edit func(*admission)
	with := func(c corev1.Container) edit {
		return func(a *admission) { a.Spec.Containers = append(a.Spec.Containers, c) }
	}
	named := func(name string) edit { return with(corev1.Container{Name: name}) }
	annotated := func(key, value string) edit { return func(a *admission) { a.Annotations[key] = value } }
	asked := func(names string) edit { return annotated("podsweep/native", names) }
	recipe := func(r executor.Recipe) edit { return func(a *admission) { a.recipes = append(a.recipes, r) } }
	template := func(text string) []corev1.EnvVar { return []corev1.EnvVar{{Name: "ARGO_TEMPLATE", Value: text}} }
	executorImage := func(image string) edit { return func(a *admission) { a.Spec.InitContainers[0].Image = image } }
	const cloudSQLImage = "example.com/cloud-sql-connectors/cloud-sql-proxy:2"
	var (
		istio, logs = named("istio-proxy"), named("logs")
		cloudSQL    = with(corev1.Container{Name: "sql", Image: cloudSQLImage})
		gated       = with(corev1.Container{Name: "sql", Image: cloudSQLImage, StartupProbe: &corev1.Probe{}})
		probed      = with(corev1.Container{Name: "istio-proxy", ReadinessProbe: &corev1.Probe{}})
		daemon      = edit(func(a *admission) { a.Spec.InitContainers[0].Env = template(`{"daemon": true}`) })
		argo35      = edit(func(a *admission) { a.Spec.Containers[0].Env = template("{}") })
		sharesPIDs  = edit(func(a *admission) { a.Spec.ShareProcessNamespace = ptr.To(true) })
		linkerdInit = edit(func(a *admission) {
			a.Spec.InitContainers = append(a.Spec.InitContainers, corev1.Container{Name: "linkerd-init"})
		})
		yes, no = ptr.To(true), ptr.To(false)
	)
	for name, c := range map[string]struct {
		edits []edit
		want  string
	}{
		"nothing is moved on a guess":                {[]edit{logs, with(corev1.Container{Name: "bit", Image: "fluent/fluent-bit"})}, ""},
		"the annotation names sidecars":              {[]edit{logs, named("a"), named("b"), asked(" b,\nlogs, absent")}, "logs b"},
		"so does a recipe":                           {[]edit{logs, recipe(executor.Recipe{Container: "logs", Native: yes})}, "logs"},
		"a recipe turns a built-in one off":          {[]edit{istio, recipe(executor.Recipe{Container: "istio-proxy", Native: no})}, ""},
		"as does one with its own way to stop":       {[]edit{istio, recipe(executor.Recipe{Container: "istio-proxy", Command: []string{"/quit"}})}, ""},
		"but not one that only adds a fact":          {[]edit{istio, recipe(executor.Recipe{Container: "istio-proxy", Network: true})}, "istio-proxy"},
		"stop: never wins":                           {[]edit{logs, asked("logs"), recipe(executor.Recipe{Container: "logs", Native: yes, Stop: executor.StopNever})}, ""},
		"also under a kill command":                  {[]edit{named("gke-gcsfuse-sidecar"), asked("gke-gcsfuse-sidecar"), annotated("workflows.argoproj.io/kill-cmd-gke-gcsfuse-sidecar", `["/quit"]`)}, ""},
		"let-finish wins":                            {[]edit{istio, asked("istio-proxy"), annotated("podsweep/let-finish", "istio-proxy")}, ""},
		"as does a kill command that does nothing":   {[]edit{istio, annotated("workflows.argoproj.io/kill-cmd-istio-proxy", `["true"]`)}, ""},
		"Argo's containers stay":                     {[]edit{with(corev1.Container{Name: "declared", Command: []string{"/var/run/argo/argoexec", "emissary"}}), asked("main,wait,init,declared")}, ""},
		"one with its own restart policy stays":      {[]edit{with(corev1.Container{Name: "istio-proxy", RestartPolicy: ptr.To[corev1.ContainerRestartPolicy]("Never")})}, ""},
		"the mesh starts first, then other proxies":  {[]edit{logs, cloudSQL, istio, asked("logs")}, "istio-proxy sql logs"},
		"no default moves while a proxy stays":       {[]edit{named("daprd"), cloudSQL, named("otc-container"), logs, asked("logs")}, "logs"},
		"a collector that sees processes holds all":  {[]edit{sharesPIDs, named("metrics-logger-and-collector"), logs, asked("logs")}, ""},
		"one that cannot see them does not":          {[]edit{named("metrics-logger-and-collector"), logs, asked("logs")}, "logs"},
		"nor do shared processes alone":              {[]edit{sharesPIDs, istio}, "istio-proxy"},
		"a daemon's clients still wait for a proxy":  {[]edit{daemon, probed}, ""},
		"a startup probe makes them wait too":        {[]edit{daemon, with(corev1.Container{Name: "istio-proxy", ReadinessProbe: &corev1.Probe{}, StartupProbe: &corev1.Probe{}})}, "istio-proxy"},
		"a step has no clients":                      {[]edit{probed}, "istio-proxy"},
		"a startup probe may need an unknown proxy":  {[]edit{named("envoy"), gated}, ""},
		"a known one starts before it":               {[]edit{gated, istio}, "istio-proxy sql"},
		"Argo 3.5 would fail the step on 143":        {[]edit{argo35, cloudSQL}, ""},
		"so would 3.6.10":                            {[]edit{executorImage("example.com/argoexec:v3.6.10-nonroot@sha256:00"), cloudSQL}, ""},
		"3.6.11 would not":                           {[]edit{executorImage("example.com/argoexec:v3.6.11"), cloudSQL}, "sql"},
		"a build of one's own is known by its tag":   {[]edit{executorImage("example.com:5000/argoexec:3.6.5_corp1"), cloudSQL}, ""},
		"one that exits with 0 may yet be killed":    {[]edit{argo35, istio}, ""},
		"a person's word holds there":                {[]edit{argo35, cloudSQL, asked("sql")}, "sql"},
		"Linkerd's CNI plugin may miss its proxy":    {[]edit{named("linkerd-proxy")}, ""},
		"its init container does not":                {[]edit{named("linkerd-proxy"), linkerdInit}, "linkerd-proxy"},
		"Vault's agent may be set to exit":           {[]edit{named("vault-agent")}, ""},
		"the injector's own config never says so":    {[]edit{with(corev1.Container{Name: "vault-agent", Env: []corev1.EnvVar{{Name: "VAULT_CONFIG"}}})}, "vault-agent"},
		"the Cloud SQL operator looks for its proxy": {[]edit{with(corev1.Container{Name: "csql-a-b", Image: cloudSQLImage})}, ""},
	} {
		a := admission{Pod: argo.BlankStep("step")}
		a.Spec.InitContainers = []corev1.Container{{Name: "init", Command: []string{"argoexec", "init"}, Env: template("{}")}}
		a.Spec.Containers = []corev1.Container{{Name: "wait", Command: []string{"argoexec", "wait"}}, {Name: "main"}}
		for _, edit := range c.edits {
			edit(&a)
		}
		assert.Equal(t, c.want, strings.Join(Natives(argo.ReadDraft(a.Pod, a.recipes)), " "), name)
	}
}

func TestATeamCanMakeTheWebhookMilderAndNeverStronger(t *testing.T) {
	for name, c := range map[string]struct {
		stop             string
		observe, noTeams bool
		want             settings.Mode
	}{
		"no word":                   {want: settings.Enforce},
		"off":                       {stop: "off", want: settings.Off},
		"observe":                   {stop: "observe", want: settings.Observe},
		"a word that is unknown":    {stop: "no", want: settings.Off},
		"the operator observes":     {observe: true, want: settings.Observe},
		"off is milder than that":   {stop: "off", observe: true, want: settings.Off},
		"teams have no say":         {stop: "off", noTeams: true, want: settings.Enforce},
		"the operator's word holds": {stop: "off", observe: true, noTeams: true, want: settings.Observe},
	} {
		pod := argo.BlankStep("step")
		if c.stop != "" {
			pod.Annotations["podsweep/stop"] = c.stop
		}
		assert.Equal(t, c.want, NativeMode(argo.ReadDraft(pod, nil), !c.noTeams, c.observe), name)
	}
	assert.Equal(t, settings.Off, NativeMode(argo.ReadDraft(&corev1.Pod{}, nil), false, false), "a pod that is not Argo's")
}

func TestANativeSidecarThatKeepsMainFromStartingIsReported(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	late := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(stopEpoch.Add(time.Hour))}}
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	initDone := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(stopEpoch)}}
	for name, c := range map[string]struct {
		init     corev1.ContainerState
		proxy    corev1.ContainerStatus
		stripped bool
		after    time.Duration
		want     Reason
	}{
		"it gets time to start":               {initDone, corev1.ContainerStatus{State: running, RestartCount: 1}, false, nativePatience - time.Second, Starting},
		"but not for ever":                    {initDone, corev1.ContainerStatus{State: running}, false, nativePatience, NativeNotStarting},
		"the time of its pull does not count": {initDone, corev1.ContainerStatus{State: late}, false, time.Hour, Starting},
		"restarts end the wait":               {initDone, corev1.ContainerStatus{State: waiting("CrashLoopBackOff"), RestartCount: 2}, false, 0, NativeNotStarting},
		"its image may be missing":            {initDone, corev1.ContainerStatus{State: waiting("ImagePullBackOff")}, false, time.Hour, NativeNotStarting},
		"or only be large":                    {initDone, corev1.ContainerStatus{State: waiting("PodInitializing")}, false, time.Hour, StepWorking},
		"one that has started holds nothing":  {initDone, corev1.ContainerStatus{State: running, Started: ptr.To(true), RestartCount: 5}, false, time.Hour, StepWorking},
		"nor does one whose turn is to come":  {running, corev1.ContainerStatus{State: waiting("PodInitializing")}, false, time.Hour, StepWorking},
		"one that lost its policy never ends": {initDone, corev1.ContainerStatus{State: running, Started: ptr.To(true)}, true, 0, NativeStripped},
	} {
		pod := argo.BlankStep("step")
		pod.Annotations["podsweep/moved"] = "proxy"
		pod.Spec.InitContainers = []corev1.Container{{Name: "init"}, {Name: "proxy"}}
		if !c.stripped {
			pod.Spec.InitContainers[1].RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		c.proxy.Name = "proxy"
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{Name: "init", State: c.init}, c.proxy}}
		s := newScene(func(s *scene) {
			read := argo.ReadPod(pod, nil)
			s.Pod.Phase, s.Pod.HeldBy, s.Pod.LastExit, s.Pod.Containers = read.Phase, read.HeldBy, read.LastExit, []argo.Container{{Name: "main", Role: argo.Main}}
		})
		now := stopEpoch.Add(c.after)
		d := Decide(s.Facts, s.Setup, now)
		assert.Equal(t, c.want, d.Reason, name)
		assert.Equal(t, c.want != StepWorking && c.want != Starting, d.Stuck, name)
		assert.Equal(t, None, d.Action, name)
		s.Setup = s.ForDemand(Demand{Delete: true})
		assert.Equal(t, Ignore, Choose(s.Facts, s.Setup, now), name)
	}
}

func TestAPostStartHookThatNeverReturnsHoldsThePod(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}, Spec: corev1.PodSpec{InitContainers: []corev1.Container{{
		Name: "proxy", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways), Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{}},
	}}}}
	assert.Equal(t, argo.Queued, argo.ReadPod(pod, nil).HeldBy.Stage, "no kubelet has seen it")
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}}}
	assert.Contains(t, argo.ReadPod(pod, nil).HeldBy.Cause, "postStart")
}

func TestTheWebhookIsOfferedOnlyForASidecarThatItCanMove(t *testing.T) {
	remedy := func(changes ...change) string {
		s := newScene(exit("main", 0), exit("wait", 0), record("proxy", argo.StopRecord{}), all(changes...))
		return Decide(s.Facts, s.Setup, stopEpoch.Add(stopGrace)).Remedy
	}
	movable, noKubelet := on("proxy", func(c *argo.Container) { c.Movable = true }), change(func(s *scene) { s.KubeletStop = false })
	assert.Contains(t, remedy(movable, noKubelet), "podsweep/native: proxy")
	assert.Empty(t, remedy(noKubelet))
	assert.Empty(t, remedy(movable), "the kubelet stop is still open")
}
