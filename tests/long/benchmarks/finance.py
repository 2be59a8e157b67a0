def run(rig, _options):
    raise NotImplementedError
