package lead

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestATenureEndsBeforeAStandbyCanTakeOverAndNoLateRenewalMendsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tenure Tenure
		ended := 0
		tenure.begin(func() { ended++ })
		time.Sleep(time.Hour)
		require.NoError(t, tenure.Check(), "a standby has nothing to lose")

		tenure.renew(time.Now())
		time.Sleep(validFor - time.Nanosecond)
		require.NoError(t, tenure.Check())
		time.Sleep(time.Nanosecond)
		tenure.renew(time.Now())
		assert.ErrorIs(t, tenure.Check(), ErrLost)
		assert.Equal(t, 1, ended)

		tenure.finish()
		assert.NoError(t, tenure.Check())
	})
}

func TestAConnectionOfATermThatHasLapsedSendsNothingMore(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var tenure Tenure
	dial := func() (net.Conn, error) {
		return tenure.Guard(&rest.Config{}).Dial(t.Context(), "tcp", listener.Addr().String())
	}
	write := func(conn net.Conn) error {
		_, err := conn.Write([]byte("DELETE"))
		return err
	}
	first, err := dial()
	require.NoError(t, err)
	idle, err := dial()
	require.NoError(t, err)
	tenure.begin(func() {})
	tenure.renew(time.Now())
	require.NoError(t, write(first))

	tenure.renewed = tenure.renewed.Add(-validFor)
	assert.ErrorIs(t, write(first), ErrLost)
	_, err = dial()
	assert.ErrorIs(t, err, ErrLost)

	tenure.finish()
	assert.ErrorIs(t, write(idle), ErrLost, "a request may have been waiting for it")
	next, err := dial()
	require.NoError(t, err)
	defer next.Close()
	assert.NoError(t, write(next))
}
