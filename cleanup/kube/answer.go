package kube

import (
	"context"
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

// Over reports whether the API server has failed a request, or its deadline has passed. It may have taken effect, but will not later.
func Over(err error) bool {
	return codeOf(err) >= http.StatusInternalServerError || errors.Is(err, context.DeadlineExceeded)
}

func codeOf(err error) int32 {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return 0
	}
	return status.Status().Code
}

// ListFailure words the error of a list for a note, which then stays the same whichever query was refused.
func ListFailure(err error) string {
	if apierrors.IsForbidden(err) {
		return "this account may not list them"
	}
	return err.Error()
}
