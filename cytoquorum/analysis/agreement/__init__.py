"""Agreement, bias, consensus and label estimates."""
