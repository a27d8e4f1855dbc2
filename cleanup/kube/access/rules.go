package access

import (
	"context"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// reviewMany is Review, but spends one request and not a dozen on each of some namespaces.
func (c Checker) reviewMany(permissions []Permission, namespaces []string) (questions []Question) {
	byNamespace := map[string][]Permission{}
	for _, p := range permissions {
		if slices.Contains(namespaces, p.Namespace) {
			byNamespace[p.Namespace] = append(byNamespace[p.Namespace], p)
		} else {
			questions = append(questions, c.Review(p)...)
		}
	}
	for _, namespace := range namespaces {
		questions = append(questions, c.reviewByRules(namespace, byNamespace[namespace]))
	}
	return questions
}

// reviewByRules asks the authorizer about whatever the account's rules do not plainly grant.
func (c Checker) reviewByRules(namespace string, permissions []Permission) Question {
	return func(ctx context.Context) ([]Permission, error) {
		rules, err := c.Client.Rules(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		unclear := slices.DeleteFunc(slices.Clone(permissions), func(p Permission) bool { return slices.ContainsFunc(rules, p.grantedBy) })
		return c.askAll(ctx, c.Review(unclear...))
	}
}

func (p Permission) grantedBy(rule authorizationv1.ResourceRule) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return len(rule.ResourceNames) == 0 && has(rule.Verbs, p.Verb) && has(rule.APIGroups, p.Group) && has(rule.Resources, path.Join(p.Resource, p.Subresource))
}
