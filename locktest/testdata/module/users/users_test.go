package users

import (
	"testing"

	"shop/harness"
)

func TestUsers(t *testing.T) { harness.Work(t) }
