package access

import (
	"context"
	"net/http"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/execserver"
)

func TestAFailureToSignInIsNotWaitedOut(t *testing.T) {
	server := execserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		execserver.WriteStatus(w, apierrors.NewUnauthorized("Unauthorized").Status())
	}))
	log, _ := logtest.NewNullLogger()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for cause, cluster := range map[string]*rest.Config{"rejects the credentials": server.Config(), "certificate is not trusted": {Host: server.URL}} {
		client, err := kube.New(cluster, 0, 0)
		require.NoError(t, err)
		assert.ErrorContains(t, Checker{Client: client, Log: log, Patient: true}.Check(ctx, (scope.Scope{Settings: settings.Default()})), cause)
	}
}
