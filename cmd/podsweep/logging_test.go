package main

import (
	"encoding/json"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAJSONLogLineEscapesWhatATerminalWouldObey(t *testing.T) {
	const hostile = "a\x7f\u009b\u202e\U000E0001\x1b é"
	line, err := printableJSON{&logrus.JSONFormatter{}}.Format(&logrus.Entry{Message: hostile, Data: logrus.Fields{"detail": hostile}})
	require.NoError(t, err)
	assert.Contains(t, string(line), `"detail":"a\u007f\u009b\u202e\udb40\udc01\u001b é"`)
	var read struct{ Msg, Detail string }
	require.NoError(t, json.Unmarshal(line, &read))
	assert.Equal(t, []string{hostile, hostile}, []string{read.Msg, read.Detail})
}
