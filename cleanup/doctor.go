package cleanup

import (
	"context"
	"fmt"
	"slices"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/policy"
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

// Finding is the result of one check. Detail may hold text from the cluster.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Remedy is set unless the check passed.
	Remedy string `json:"remedy,omitempty"`
}

// Doctor checks whether the cluster lets the Config work, and changes nothing.
// lease is the one that Lead would be given, or nil. pod names the pod to try exec
// and admission on; if it is empty, a workflow pod is picked in each namespace.
func (c *Controller) Doctor(ctx context.Context, lease *Lease, pod string, found func(Finding)) {
	served, err := c.client.ServesWorkflows(ctx)
	if err != nil {
		remedy := "check the server's address and certificate authority in the kubeconfig, and the network path to it"
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			remedy = "renew the credentials, or pass another --kubeconfig or --as"
		}
		found(Finding{"API server", Fail, err.Error(), remedy})
		return
	}
	found(Finding{"API server", Pass, c.restConfig.Host, ""})
	if served {
		found(Finding{"CRD", Pass, workflow.WorkflowFullName, ""})
	} else {
		found(Finding{"CRD", Fail, workflow.WorkflowFullName + " is not served", "install Argo Workflows v3, or check that this is the right cluster"})
	}

	denied := c.checkPermissions(ctx, lease, found)
	found(c.checkSettings(ctx))
	if c.config.Policy.Stop != policy.Enforce {
		return
	}
	for _, namespace := range c.config.scopes() {
		mayPatch := !slices.Contains(denied, allow(namespace, "", "pods", "", "patch")[0].String())
		c.checkStopping(ctx, namespace, pod, mayPatch, found)
	}
}

func (c *Controller) checkPermissions(ctx context.Context, lease *Lease, found func(Finding)) (denied []string) {
	needed := c.config.permissions()
	if c.config.readsConfigMap() {
		for _, p := range allow(c.config.Argo.Namespace, "", "configmaps", "", "list", "watch") {
			// A ConfigMap that is named is listed by name, which a Role may be confined to.
			p.Name = c.config.Argo.ConfigMap
			needed = append(needed, p)
		}
	}
	if lease != nil {
		needed = append(needed, c.leasePermissions(*lease)...)
	}
	for _, p := range needed {
		allowed, err := c.client.Allowed(ctx, p.ResourceAttributes)
		switch {
		case err != nil:
			found(Finding{PermissionCheck, Fail, err.Error(), "allow the account to create selfsubjectaccessreviews, as Kubernetes does by default"})
			return denied
		case allowed:
			found(Finding{PermissionCheck, Pass, "may " + p.String(), ""})
		default:
			denied = append(denied, p.String())
			found(Finding{PermissionCheck, Fail, "may not " + p.String(), grantRemedy(p)})
		}
	}
	return denied
}

func grantRemedy(p permission) string {
	role, resource := "Role in namespace "+p.Namespace, p.Resource
	if p.Namespace == "" {
		role = "ClusterRole"
	}
	if p.Subresource != "" {
		resource += "/" + p.Subresource
	}
	return fmt.Sprintf("add to the account's %s: {apiGroups: [%q], resources: [%s], verbs: [%s]}", role, p.Group, resource, p.Verb)
}

// checkSettings goes through the code that Run does, on one list in place of a watch.
func (c *Controller) checkSettings(ctx context.Context) Finding {
	const check = "Argo's settings"
	s := newSettings(&c.config, c.log, func() {})
	var chosen configMap
	source := "from the flags"
	if c.config.readsConfigMap() {
		listed, _, err := s.source(c.client).List(ctx)
		s.replace(listed)
		if chosen = s.choose(); err != nil {
			chosen.err = fmt.Errorf("%w: check --argo-namespace, and grant list and watch on configmaps there", err)
		}
		source = "from ConfigMap " + c.config.Argo.Namespace + "/" + chosen.name
	}
	if chosen.err != nil {
		if merged := s.merge(chosen.err.Error()); merged.Paused != "" {
			return Finding{check, Fail, "they are unknown, so deletion is paused", merged.Paused}
		}
		return Finding{check, Warn, "the ConfigMap cannot be used, so only the flags count", chosen.err.Error()}
	}

	s.lastGood = chosen.settings
	settings := s.merge("").Argo
	grace := "each pod's own"
	if settings.DeleteGrace != nil {
		grace = settings.DeleteGrace.String()
	}
	return Finding{check, Pass, fmt.Sprintf("%s: instance ID %q, delete delay %s, grace %s", source, settings.InstanceID, settings.DeleteDelay, grace), ""}
}
