package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
)

// Rules are permissions.
type Rules []rbacv1.PolicyRule

// Allow makes a rule. The resource is written as for kubectl: "pods", "pods/exec", "workflows.argoproj.io".
func Allow(resource string, verbs ...string) rbacv1.PolicyRule {
	resource, group, _ := strings.Cut(resource, ".")
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// Without returns the rules less some verbs on one resource ("pods/exec", "workflows"), or less all verbs if none is named.
func (r Rules) Without(resource string, verbs ...string) Rules {
	var kept Rules
	for _, rule := range r {
		for _, name := range rule.Resources {
			single := *rule.DeepCopy()
			single.Resources = []string{name}
			single.Verbs = slices.DeleteFunc(single.Verbs, func(verb string) bool {
				return name == resource && (len(verbs) == 0 || slices.Contains(verbs, verb))
			})
			if len(single.Verbs) > 0 {
				kept = append(kept, single)
			}
		}
	}
	return kept
}

// Account is a ServiceAccount in the Env's namespace.
type Account struct {
	Name, Token string
	env         *Env
}

// NewAccount makes an account that has the rules in the Env's namespace.
func (e *Env) NewAccount(rules Rules) *Account {
	e.t.Helper()
	a := e.account(unique("account"))
	a.Grant(e.Namespace, rules)
	token, err := e.Cluster.Kube.CoreV1().ServiceAccounts(e.Namespace).CreateToken(e.t.Context(), a.Name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](24 * 60 * 60)}}, metav1.CreateOptions{})
	e.must(err)
	a.Token = token.Status.Token
	return a
}

// DefaultAccount is the one that workflows run under. It has no Token.
func (e *Env) DefaultAccount() *Account { return &Account{Name: "default", env: e} }

func (e *Env) account(name string) *Account {
	e.t.Helper()
	_, err := e.Cluster.Kube.CoreV1().ServiceAccounts(e.Namespace).Create(e.t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	// The controller manager races to make the default one.
	if !apierrors.IsAlreadyExists(err) {
		e.must(err)
	}
	return &Account{Name: name, env: e}
}

// Grant adds rules in a namespace, or in the whole cluster if that is empty. Both it and revoke return once they are in effect.
func (a *Account) Grant(namespace string, rules Rules) (revoke func()) {
	e := a.env
	e.t.Helper()
	ctx, rbac := e.t.Context(), e.Cluster.Kube.RbacV1()
	meta := metav1.ObjectMeta{Name: unique(a.Name)}
	// A right that no one else gives shows when the authorizer has seen this grant, whatever the others allow.
	rules = append(slices.Clone(rules), Allow(meta.Name+"."+markerGroup, "get"))
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: e.Namespace, Name: a.Name}}
	var unbind func() error
	if namespace == metav1.NamespaceAll {
		_, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
		e.must(err)
		_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		}, metav1.CreateOptions{})
		e.must(err)
		unbind = func() error { return rbac.ClusterRoleBindings().Delete(ctx, meta.Name, metav1.DeleteOptions{}) }
	} else {
		_, err := rbac.Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
		e.must(err)
		_, err = rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		}, metav1.CreateOptions{})
		e.must(err)
		unbind = func() error { return rbac.RoleBindings(namespace).Delete(ctx, meta.Name, metav1.DeleteOptions{}) }
	}
	a.awaitMarker(namespace, meta.Name, true)
	return func() {
		e.t.Helper()
		e.must(unbind())
		a.awaitMarker(namespace, meta.Name, false)
	}
}

const markerGroup = "podsweep.test"

func (a *Account) awaitMarker(namespace, marker string, allowed bool) {
	e := a.env
	e.t.Helper()
	e.Await("role "+marker+" to reach the authorizer", func() bool {
		review, err := e.Cluster.Kube.AuthorizationV1().SubjectAccessReviews().Create(e.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               fmt.Sprintf("system:serviceaccount:%s:%s", e.Namespace, a.Name),
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Group: markerGroup, Resource: marker, Verb: "get"},
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed == allowed
	})
}

// Kubeconfig writes a kubeconfig for the account, with the Env's namespace as its default, and returns the path.
// With a nil proxy it leads straight to the API server.
func (a *Account) Kubeconfig(proxy *apiproxy.Proxy) string {
	e := a.env
	e.t.Helper()
	server := cluster.APIServer
	if proxy != nil {
		server = proxy.URL()
	}
	path := filepath.Join(os.TempDir(), unique("kubeconfig"))
	e.must(e.Cluster.WriteKubeconfig(path, server, a.Token, e.Namespace))
	return path
}
