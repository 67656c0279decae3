package stock

import (
	"testing"

	"shop/harness"
)

func TestStock(t *testing.T) { harness.Work(t) }
