package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

const (
	certificateLife = 10 * 365 * 24 * time.Hour
	// overlap is how long after a certificate's start the ones before it stay trusted. It starts an hour before it is made.
	overlap = 2 * time.Hour
)

// Certify gives the webhook a certificate in the named Secret, and has a MutatingWebhookConfiguration trust it. Both must exist,
// and the Secret is in the namespace of the webhook's Service. A certificate with half of its life left is kept.
func Certify(ctx context.Context, cluster *rest.Config, configurationName, secretName string, log logrus.FieldLogger) error {
	registration, err := registrationclient.NewForConfig(cluster)
	if err != nil {
		return err
	}
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return err
	}
	configuration, err := registration.MutatingWebhookConfigurations().Get(ctx, configurationName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the webhook's configuration: %w", err)
	}
	if len(configuration.Webhooks) != 1 || configuration.Webhooks[0].ClientConfig.Service == nil {
		return fmt.Errorf("MutatingWebhookConfiguration %s must have one webhook, with a Service", configurationName)
	}
	client := &configuration.Webhooks[0].ClientConfig
	host, secrets := client.Service.Name+"."+client.Service.Namespace+".svc", core.Secrets(client.Service.Namespace)
	secret, err := secrets.Get(ctx, secretName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the webhook's Secret: %w", err)
	}

	current := credentials{certificate: secret.Data[corev1.TLSCertKey], key: secret.Data[corev1.TLSPrivateKeyKey], trusted: client.CABundle}
	next, err := current.renewed(host, time.Now())
	if err != nil {
		return fmt.Errorf("make a certificate for %s: %w", host, err)
	}
	// Trust comes first, so that no replica serves a certificate before the API server accepts it.
	if !bytes.Equal(next.trusted, current.trusted) {
		client.CABundle = next.trusted
		if _, err := registration.MutatingWebhookConfigurations().Update(ctx, configuration, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("have the API server trust the certificate: %w", err)
		}
		log.WithField("configuration", configurationName).Info("Set the certificates that the API server trusts")
	}
	if bytes.Equal(next.certificate, current.certificate) {
		log.WithField("secret", secretName).Info("Kept the certificate")
		return nil
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: next.certificate, corev1.TLSPrivateKeyKey: next.key}
	if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	log.WithField("secret", secretName).Info("Stored a new certificate")
	return nil
}

// credentials are in PEM.
type credentials struct{ certificate, key, trusted []byte }

func (c credentials) renewed(host string, now time.Time) (_ credentials, err error) {
	pair, err := tls.X509KeyPair(c.certificate, c.key)
	switch {
	case err != nil || pair.Leaf.VerifyHostname(host) != nil || pair.Leaf.NotAfter.Sub(now) < certificateLife/2:
		if c.certificate, c.key, err = cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: certificateLife}); err != nil {
			return c, err
		}
	case now.Sub(pair.Leaf.NotBefore) > overlap:
		// Every replica has had time to load this one.
		c.trusted = nil
	}
	if !bytes.Contains(c.trusted, c.certificate) {
		c.trusted = slices.Concat(c.certificate, c.trusted)
	}
	return c, nil
}
