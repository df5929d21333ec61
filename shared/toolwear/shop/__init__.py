"""What a running plant keeps: its register, alerts, archive, live models and retraining."""
