"""The builds that ours is compared with. Each runs as `python -m`, in processes of its own."""
