// Package doctor is podsweep doctor: it checks whether the cluster lets a scope work, and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/argoconfig"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "Pass"
	// Warn means that podsweep works, but less well than it could.
	Warn Verdict = "Warn"
	Fail Verdict = "Fail"
	// Skip means that the check could not be made.
	Skip Verdict = "Skip"
)

// PermissionCheck is the Check of each finding about one permission.
const PermissionCheck = "Permission"

// surveyPatience leaves helm test, which has four minutes, time for the other checks.
const surveyPatience = time.Minute

// Finding is the result of one check. Detail may hold text from the cluster.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Remedy is set unless the check passed.
	Remedy string `json:"remedy,omitempty"`
}

// doctor is the state of one call of Run.
type doctor struct {
	client *kube.Client
	scope  scope.Scope
	found  func(Finding)
}

// Run reports each finding as it comes. pod names the pod to try exec
// and admission on; if it is empty, a workflow pod is picked in each namespace.
func Run(ctx context.Context, restConfig *rest.Config, client *kube.Client, sc scope.Scope, pod string, found func(Finding)) {
	served, err := client.ServesWorkflows(ctx)
	if err != nil {
		remedy := "check the server's address and certificate authority in the kubeconfig, and the network path to it"
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			remedy = "renew the credentials, or pass another --kubeconfig or --as"
		}
		found(Finding{"API server", Fail, err.Error(), remedy})
		return
	}
	found(Finding{"API server", Pass, client.Host(), ""})
	if served {
		found(Finding{"CRD", Pass, workflow.WorkflowFullName, ""})
	} else {
		found(Finding{"CRD", Fail, workflow.WorkflowFullName + " is not served", "install Argo Workflows, or check that this is the right cluster"})
	}

	d := doctor{client: client, scope: sc, found: found}
	if !d.checkScope(ctx) {
		return
	}
	d.checkInstalls(ctx)
	denied := d.checkPermissions(ctx, slices.Concat(access.ToRun(sc), access.ToReadSettings(sc), access.ToLead(sc)))
	d.checkOptional(ctx)
	found(d.checkSettings(ctx))
	configurations, listErr := client.MutatingWebhooks(ctx)
	for _, namespace := range sc.Watched() {
		sample, err := d.samplePod(ctx, namespace, pod)
		switch {
		case sc.Stop != settings.Enforce:
		case err != nil:
			d.cannotCheckStopping(err, pod != "")
		default:
			d.checkStopping(ctx, sample, !slices.Contains(denied, access.Pods(namespace).To("patch")[0]))
		}
		d.checkWebhook(ctx, namespace, sample, configurations, listErr == nil)
	}
	if served {
		found(d.checkArgoCleanup(ctx, restConfig))
	}
}

// checkScope is false if there is nothing to check. A ClusterRole grants everything in a namespace that is misspelt.
func (d doctor) checkScope(ctx context.Context) bool {
	absent := d.scope.AbsentNamespaces(ctx, d.client)
	someLeft, verdict := len(absent) < len(d.scope.Watched()), Fail
	if someLeft {
		verdict = Warn
	}
	if len(absent) > 0 {
		d.found(Finding{"Namespace", verdict, text.Some(absent) + " not found", "check --namespace (Helm: config.namespaces)"})
	}
	return someLeft
}

// checkArgoCleanup only warns, since a frozen Argo is what podsweep is for.
func (d doctor) checkArgoCleanup(ctx context.Context, restConfig *rest.Config) Finding {
	const check = "Argo's cleanup"
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	var health status.ArgoCleanup
	quiet := logrus.New()
	quiet.SetLevel(logrus.PanicLevel)
	err := status.Run(ctx, restConfig, d.scope, quiet, status.Inquiry{PodsOnly: true}, func(s status.Status) bool {
		health = s.Summary(time.Now()).ArgoCleanup
		return false
	})
	switch {
	case err != nil:
		return Finding{check, Skip, err.Error(), "run podsweep report, which looks at the same and waits longer"}
	case health.Health == status.Frozen:
		return Finding{check, Warn, health.Message, "run podsweep in enforce mode, or restart Argo's controller; podsweep report shows what waits"}
	case health.Health == status.MissingPods:
		return Finding{check, Warn, health.Message, "run podsweep in enforce mode; podsweep status names the pods"}
	}
	return Finding{check, Pass, health.Message, ""}
}

func (d doctor) checkPermissions(ctx context.Context, needed []access.Permission) (denied []access.Permission) {
	for i, review := range (access.Checker{Client: d.client}).Review(needed...) {
		p := needed[i]
		switch missing, err := review(ctx); {
		case err != nil:
			d.found(Finding{PermissionCheck, Fail, err.Error(), "allow the account to create selfsubjectaccessreviews, as Kubernetes does by default"})
			return denied
		case len(missing) == 0:
			d.found(Finding{PermissionCheck, Pass, "may " + p.String(), ""})
		default:
			denied = append(denied, p)
			d.found(Finding{PermissionCheck, Fail, "may not " + p.String(), p.Remedy()})
		}
	}
	return denied
}

// checkOptional only warns, as podsweep works without these permissions.
func (d doctor) checkOptional(ctx context.Context) {
	check := func(permissions []access.Permission, cost string) {
		for _, review := range (access.Checker{Client: d.client}).Review(permissions...) {
			if missing, _ := review(ctx); len(missing) > 0 {
				d.found(Finding{PermissionCheck, Warn, "may not " + missing[0].String() + ", so " + cost, missing[0].Remedy()})
			}
		}
	}
	// A namespace selector makes these required.
	if d.scope.NamespaceSelector == "" {
		check(access.ToReadNamespaces(d.scope), "podsweep makes none of the deletes that Argo would not make")
	}
	check(access.ToHearKubelets(d.scope), "a Pending pod that cannot start may be neither failed nor deleted")
	check(access.ToSeeHosts(d.scope), "a cluster node that is not Ready shows only if Kubernetes has marked its pods")
	check(access.ToAddEphemeral(d.scope), "a sidecar with no shell gets no TERM where its image may not be patched, as under Kueue")
}

func (d doctor) checkSettings(ctx context.Context) Finding {
	const check = "Argo's settings"
	known, name, doubt := argoconfig.ReadOnce(ctx, d.client, d.scope)
	switch {
	case known.Doubt != "":
		return Finding{check, Fail, "they are unknown, so deletion is paused", known.Doubt}
	case doubt != nil:
		return Finding{check, Warn, "the ConfigMap cannot be used, so only the flags count", doubt.Error()}
	}
	source, grace := "from the flags", "each pod's own"
	if name != "" {
		source = "from ConfigMap " + d.scope.Argo.Namespace + "/" + name
	}
	if known.Argo.DeleteGrace != nil {
		grace = known.Argo.DeleteGrace.String()
	}
	return Finding{check, Pass, fmt.Sprintf("%s: instance ID %q, delete delay %s, grace %s", source, known.Argo.InstanceID, known.Argo.DeleteDelay, grace), ""}
}
