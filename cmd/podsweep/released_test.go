package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup"
)

// The fields of the items are in test/compat, with their types.
func TestReleasedFieldsOfAList(t *testing.T) {
	var out strings.Builder
	require.NoError(t, encodeList(&out, &kubectlOptions{output: asJSON}, []string{"item"}, "note"))
	assert.JSONEq(t, `{"items": ["item"], "notes": ["note"]}`, out.String())
}

func TestReleasedRoutes(t *testing.T) {
	controller, err := cleanup.New(&rest.Config{}, cleanup.DefaultConfig(), logrus.New())
	require.NoError(t, err)
	serve := routes(controller).ServeHTTP
	assert.HTTPStatusCode(t, serve, http.MethodGet, "/healthz", nil, http.StatusOK)
	assert.HTTPStatusCode(t, serve, http.MethodGet, "/readyz", nil, http.StatusServiceUnavailable)
	for _, metric := range []string{"\npodsweep_build_info{version=", "\ngo_goroutines "} {
		assert.HTTPBodyContains(t, serve, http.MethodGet, "/metrics", nil, metric)
	}
}
