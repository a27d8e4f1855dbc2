package kube

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// StopAtSignIn makes err permanent, and adds the remedy, if the client and the API server
// do not trust each other: waiting does not fix that. It returns any other err as it is.
func (c *Client) StopAtSignIn(err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return backoff.Permanent(fmt.Errorf("cannot sign in to %s, which rejects the credentials: renew them, or pass another --kubeconfig", c.Host()))
	case errors.As(err, &untrusted):
		return backoff.Permanent(fmt.Errorf("cannot sign in to %s, whose certificate is not trusted (%w): check the kubeconfig's certificate authority", c.Host(), untrusted))
	}
	return err
}
