package main

import (
	"net/http"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/loop"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestReleasedRoutes(t *testing.T) {
	controller, err := loop.New(&rest.Config{}, settings.Default(), thisProcess(""), logrus.New())
	require.NoError(t, err)
	serve := routes(controller).ServeHTTP
	assert.HTTPStatusCode(t, serve, http.MethodGet, "/healthz", nil, http.StatusOK)
	assert.HTTPStatusCode(t, serve, http.MethodGet, "/readyz", nil, http.StatusServiceUnavailable)
	for _, metric := range []string{"\npodsweep_build_info{version=", "\ngo_goroutines "} {
		assert.HTTPBodyContains(t, serve, http.MethodGet, "/metrics", nil, metric)
	}
}
