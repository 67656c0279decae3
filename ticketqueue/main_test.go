package ticketqueue_test

import (
	"testing"

	"github.com/lockdir/lockdir/internal/leak"
)

// There is no testproc.Main here: the conformance suite serves its own children.
func TestMain(m *testing.M) { leak.Main(m) }
