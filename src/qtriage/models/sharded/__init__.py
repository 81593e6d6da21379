"""SISA training: sharded, isolated, sliced and aggregated (Bourtoule et al.)."""
