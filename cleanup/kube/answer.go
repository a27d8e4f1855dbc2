package kube

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrNotSent is in the error of a request that never left.
var ErrNotSent = errors.New("not sent")

// Refused reports whether a request was turned down, and so changed nothing.
func Refused(err error) bool {
	return codeOf(err) >= http.StatusBadRequest && codeOf(err) < http.StatusInternalServerError
}

// Failed reports whether the API server has finished with a request that went wrong. It may have taken effect, but will not later.
func Failed(err error) bool {
	return codeOf(err) >= http.StatusInternalServerError && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err)
}

func codeOf(err error) int32 {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return 0
	}
	return status.Status().Code
}
