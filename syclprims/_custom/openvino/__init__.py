"""Reads OpenVINO's GPU custom layers."""
