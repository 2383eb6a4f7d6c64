"""The 2:4 structured-sparse matrix instructions: SMFMAC of CDNA3 and CDNA4, and SWMMAC of RDNA4."""
