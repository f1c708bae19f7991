"""The library: a driver that runs the engine inside an SDK client. It imports an SDK only when handed its objects."""
