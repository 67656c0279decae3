package store_test

import (
	"testing"

	"github.com/lockdir/lockdir/internal/leak"
)

func TestMain(m *testing.M) { leak.Main(m) }
