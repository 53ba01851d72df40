from neurosim_hdl.choose import source_of  # noqa: F401
