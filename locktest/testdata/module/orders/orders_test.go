package orders

import (
	"testing"

	"shop/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestOrders(t *testing.T) { harness.Work(t) }
