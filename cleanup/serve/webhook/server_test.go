package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
)

const host = "127.0.0.1"

func renew(t *testing.T, c credentials, host string, now time.Time) credentials {
	t.Helper()
	next, err := c.renewed(host, now)
	require.NoError(t, err)
	return next
}

func TestServeTakesUpANewCertificateAndOutlastsABrokenOne(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	write := func(c credentials) {
		require.NoError(t, os.WriteFile(certFile, c.certificate, 0o600))
		require.NoError(t, os.WriteFile(keyFile, c.key, 0o600))
	}
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	answersWith := func(c credentials) bool {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(c.certificate)
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		response, err := client.Post("https://"+listener.Addr().String()+"/mutate", "application/json", strings.NewReader(creation(meshedStep)))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	w, _ := newWebhook(t, Options{})
	assert.ErrorContains(t, w.Serve(t.Context(), listener, certFile, keyFile), certFile)
	assert.False(t, w.Ready())

	first, second := renew(t, credentials{}, host, time.Now()), renew(t, credentials{}, host, time.Now())
	write(first)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Serve(ctx, listener, certFile, keyFile) }()
	require.True(t, answersWith(first))
	assert.True(t, w.Ready())
	assert.Greater(t, testutil.ToFloat64(w.metrics.expiry), float64(time.Now().Add(certificateLife/2).Unix()))

	write(credentials{certificate: second.certificate, key: first.key})
	assert.True(t, answersWith(first))
	write(second)
	assert.Eventually(t, func() bool { return answersWith(second) }, 2*time.Minute, 20*time.Millisecond)
	assert.False(t, answersWith(first))

	cancel()
	assert.NoError(t, <-ended)
}

func TestACertificateIsKeptForHalfItsLifeAndThenOverlapsItsSuccessor(t *testing.T) {
	now := time.Now()
	first := renew(t, credentials{}, host, now)
	assert.Equal(t, first.certificate, first.trusted)
	assert.Equal(t, first, renew(t, first, host, now.Add(certificateLife/2-2*time.Hour)))
	assert.Equal(t, first, renew(t, credentials{certificate: first.certificate, key: first.key}, host, now), "trust that was lost comes back")
	assert.NotEqual(t, first.certificate, renew(t, first, "another.argo.svc", now).certificate)

	second := renew(t, first, host, now.Add(certificateLife/2))
	assert.NotEqual(t, first.certificate, second.certificate)
	assert.Equal(t, string(second.certificate)+string(first.certificate), string(second.trusted))
	assert.Equal(t, second, renew(t, second, host, now.Add(50*time.Minute)))
	assert.Equal(t, second.certificate, renew(t, second, host, now.Add(70*time.Minute)).trusted)
}

func TestEachEntryGetsAllThatAnyOfThemTrusts(t *testing.T) {
	entries := make([]registrationv1.MutatingWebhook, 3)
	entries[1].ClientConfig.CABundle, entries[2].ClientConfig.CABundle = []byte("new,old,"), []byte("old,")
	assert.True(t, trust(entries, trustedBy(entries)))
	for _, e := range entries {
		assert.Equal(t, "new,old,", string(e.ClientConfig.CABundle))
	}
	assert.False(t, trust(entries, trustedBy(entries)))
}

func TestOnlyAWholeConfigurationWithOneServiceIsCertified(t *testing.T) {
	calling := func(services ...string) (entries []registrationv1.MutatingWebhook) {
		for _, name := range services {
			client := registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Name: name}}
			entries = append(entries, registrationv1.MutatingWebhook{ClientConfig: client})
		}
		return entries
	}
	service, err := serviceOf(calling("ours", "ours"), 2)
	require.NoError(t, err)
	assert.Equal(t, "ours", service.Name)
	_, err = serviceOf(calling("ours"), 2)
	assert.ErrorContains(t, err, "1 of 2 entries")
	_, err = serviceOf(nil, 0)
	assert.ErrorContains(t, err, "0 of 1 entries")
	_, err = serviceOf(calling("ours", "other"), 2)
	assert.ErrorContains(t, err, "one Service")
	_, err = serviceOf(make([]registrationv1.MutatingWebhook, 1), 1)
	assert.ErrorContains(t, err, "one Service")
}
