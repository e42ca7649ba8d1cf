package native

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestExtremesAreFoundAtEveryPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values := make([]float64, 1+random.IntN(14))
		for i := range values {
			values[i] = float64(random.IntN(20))
		}
		if random.IntN(3) == 0 {
			values[random.IntN(len(values))] = math.NaN()
		}
		lowest, highest := extremesOf(values)
		// Both are NaN if any value is.
		got, want := []float64{values[lowest], values[highest]}, []float64{slices.Min(values), slices.Max(values)}
		if slices.Compare(got, want) != 0 {
			t.Fatalf("the extremes of %v are %v", values, got)
		}
	}
}
