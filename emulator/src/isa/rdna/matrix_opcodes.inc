// WMMA and SWMMAC.
