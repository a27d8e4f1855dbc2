package control

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
)

// unclaimLasts covers an uninstall or an upgrade. If that is called off, claims come back by themselves.
const unclaimLasts = 5 * time.Minute

// StopClaiming asks the controller that follows the ConfigMap to give its claims back, and to make none for a while.
func StopClaiming(ctx context.Context, client *kube.Client, name types.NamespacedName) error {
	_, err := client.PatchConfigMap(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Data:       map[string]string{unclaimKey: time.Now().UTC().Format(time.RFC3339Nano)},
	})
	return err
}

// stopClaiming is the controller's answer. The caller holds the lock.
func (c *Control) stopClaiming() {
	if c.unclaimed != nil {
		c.unclaimed.Stop()
	}
	c.log.WithField("for", unclaimLasts.String()).Info("Making no claims, as podsweep unclaim has asked")
	c.hooks.Unclaiming(true)
	c.unclaimed = time.AfterFunc(unclaimLasts, func() { c.hooks.Unclaiming(false) })
}
