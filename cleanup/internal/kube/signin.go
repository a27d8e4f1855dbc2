package kube

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// StopAtSignIn makes err permanent, and adds the remedy, if the client and the API server
// at host do not trust each other: no wait mends that. It returns any other err as it is.
func StopAtSignIn(host string, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return backoff.Permanent(fmt.Errorf("cannot sign in to %s, which rejects the credentials: renew them, or pass another --kubeconfig", host))
	case errors.As(err, &untrusted):
		return backoff.Permanent(fmt.Errorf("cannot sign in to %s, whose certificate is not trusted (%w): check the kubeconfig's certificate authority", host, untrusted))
	}
	return err
}
