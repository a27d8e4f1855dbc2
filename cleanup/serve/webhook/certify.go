package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	registrationv1 "k8s.io/api/admissionregistration/v1"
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

// Target names what Certify writes to. Both objects must exist.
type Target struct {
	// Configuration is a MutatingWebhookConfiguration. With fewer entries than Entries, an upgrade has yet to reach it.
	Configuration string
	Entries       int
	// Secret is in the namespace of the webhook's Service.
	Secret string
}

// Certify gives the webhook a certificate, and has each entry of its configuration trust it. A certificate with half of its life left is kept.
func Certify(ctx context.Context, cluster *rest.Config, target Target, log logrus.FieldLogger) error {
	registration, err := registrationclient.NewForConfig(cluster)
	if err != nil {
		return err
	}
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return err
	}
	configuration, err := registration.MutatingWebhookConfigurations().Get(ctx, target.Configuration, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the webhook's configuration: %w", err)
	}
	service, err := serviceOf(configuration.Webhooks, target.Entries)
	if err != nil {
		return fmt.Errorf("MutatingWebhookConfiguration %s: %w", target.Configuration, err)
	}
	host, secrets := service.Name+"."+service.Namespace+".svc", core.Secrets(service.Namespace)
	secret, err := secrets.Get(ctx, target.Secret, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the webhook's Secret: %w", err)
	}

	current := credentials{certificate: secret.Data[corev1.TLSCertKey], key: secret.Data[corev1.TLSPrivateKeyKey], trusted: trustedBy(configuration.Webhooks)}
	next, err := current.renewed(host, time.Now())
	if err != nil {
		return fmt.Errorf("make a certificate for %s: %w", host, err)
	}
	// Trust comes first, so that no replica serves a certificate before the API server accepts it.
	if trust(configuration.Webhooks, next.trusted) {
		if _, err := registration.MutatingWebhookConfigurations().Update(ctx, configuration, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("have the API server trust the certificate: %w", err)
		}
		log.WithField("configuration", target.Configuration).Info("Set the certificates that the API server trusts")
	}
	if bytes.Equal(next.certificate, current.certificate) {
		log.WithField("secret", target.Secret).Info("Kept the certificate")
		return nil
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: next.certificate, corev1.TLSPrivateKeyKey: next.key}
	if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	log.WithField("secret", target.Secret).Info("Stored a new certificate")
	return nil
}

func serviceOf(entries []registrationv1.MutatingWebhook, atLeast int) (service *registrationv1.ServiceReference, err error) {
	if atLeast = max(atLeast, 1); len(entries) < atLeast {
		return nil, fmt.Errorf("it has %d of %d entries: apply the chart's", len(entries), atLeast)
	}
	service = entries[0].ClientConfig.Service
	for _, e := range entries {
		if own := e.ClientConfig.Service; own == nil || own.Name != service.Name || own.Namespace != service.Namespace {
			return nil, fmt.Errorf("all entries must call one Service, and %s does not", e.Name)
		}
	}
	return service, nil
}

// trustedBy leaves out nothing that any entry trusts, since a replica may still serve it.
func trustedBy(entries []registrationv1.MutatingWebhook) (bundle []byte) {
	for _, e := range entries {
		if !bytes.Contains(bundle, e.ClientConfig.CABundle) {
			bundle = slices.Concat(bundle, e.ClientConfig.CABundle)
		}
	}
	return bundle
}

func trust(entries []registrationv1.MutatingWebhook, bundle []byte) (changed bool) {
	for i := range entries {
		client := &entries[i].ClientConfig
		changed = changed || !bytes.Equal(client.CABundle, bundle)
		client.CABundle = bundle
	}
	return changed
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
